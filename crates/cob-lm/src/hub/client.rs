//! Resumable downloads through hf-hub.
//!
//! hf-hub finds the token, follows redirects and retries a request that fails before its body.
//! Its `download_file` has no timeout, does not resume or retry an interrupted body, and checks
//! neither the status nor the size of the body. This module therefore uses its byte stream, which
//! only the asynchronous client has.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, iter, panic, thread};

use futures_util::StreamExt;
use hf_hub::{HFClient, HFError, HFRepository, RepoTypeModel};

use crate::files::CONFIG;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Long, because a mirror may have to download the file before it responds.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// A download fails after this many interrupted transfers that do not extend the file.
const MAX_STALLED_TRANSFERS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub(super) enum DownloadError {
    #[error(transparent)]
    Request(#[from] HFError),
    #[error("the transfer was interrupted")]
    Interrupted(#[source] HFError),
    #[error("received {actual} bytes, expected {expected}")]
    Size { actual: u64, expected: u64 },
    #[error("the server's commit hash {0:?} is not hexadecimal")]
    InvalidCommit(String),
    #[error("cannot write to the cache")]
    Io(#[from] io::Error),
}

impl DownloadError {
    /// The Hub responds with 401 or 403 for a model that is absent or private.
    pub fn is_not_found(&self) -> bool {
        use HFError::{AuthRequired, EntryNotFound, Forbidden};
        matches!(self, Self::Request(AuthRequired { .. } | Forbidden { .. } | EntryNotFound { .. }))
    }

    /// Returns the message and its root cause, such as an invalid certificate.
    pub fn format_with_cause(&self) -> String {
        match iter::successors(self.source(), |&error| error.source()).last() {
            Some(cause) => format!("{self}: {cause}"),
            None => self.to_string(),
        }
    }
}

type Result<T> = std::result::Result<T, DownloadError>;

/// A blocking client for one model repository.
pub(super) struct HubClient {
    repository: HFRepository<RepoTypeModel>,
}

impl HubClient {
    pub fn new(name: &str) -> Result<Self> {
        let http_client = reqwest::Client::builder()
            .user_agent(concat!("cob/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()
            .map_err(HFError::from)?;
        let endpoint = get_variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        let mut builder = HFClient::builder().client(http_client).endpoint(endpoint);
        // hf-hub silently omits a token that ends with a line break.
        if let Some(token) = get_variable("HF_TOKEN") {
            builder = builder.token(token.trim());
        }
        let (owner, model) = hf_hub::split_id(name);
        Ok(Self { repository: builder.build()?.model(owner, model) })
    }

    /// Returns the commit hash of the branch `main`.
    pub fn get_latest_commit(&self) -> Result<String> {
        // Unlike the weights, the config is not redirected to a CDN, which omits the commit hash.
        let request = self.repository.get_file_metadata().filepath(CONFIG);
        let commit = block_on(async { Ok(request.send().await?) })?.commit_hash;
        if is_commit_hash(&commit) { Ok(commit) } else { Err(DownloadError::InvalidCommit(commit)) }
    }

    /// Downloads `file` to `path`, through `path.incomplete`, which a later call resumes.
    pub fn download_file(&self, commit: &str, file: &str, path: &Path) -> Result<()> {
        block_on(async {
            let mut stalled_count = 0;
            let mut max_length = 0;
            loop {
                let error = match self.transfer_file(commit, file, path).await {
                    Err(error @ (DownloadError::Interrupted(_) | DownloadError::Size { .. })) => {
                        error
                    }
                    result => return result,
                };
                let length = fs::metadata(path.with_added_extension("incomplete"))?.len();
                stalled_count += u32::from(length <= max_length);
                max_length = max_length.max(length);
                if stalled_count == MAX_STALLED_TRANSFERS {
                    return Err(error);
                }
                tracing::info!("retrying {file} from byte {length}: {}", error.format_with_cause());
            }
        })
    }

    /// Appends the missing bytes to `path.incomplete`, and renames it if its size is correct.
    async fn transfer_file(&self, commit: &str, file: &str, path: &Path) -> Result<()> {
        let request = || self.repository.download_file_stream().filename(file).revision(commit);
        let (expected_size, mut stream) = request().send().await?;
        tracing::info!("downloading {file} of {}", self.repository.repo_path());

        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let partial_path = path.with_added_extension("incomplete");
        let mut partial = File::options().create(true).append(true).open(&partial_path)?;
        // Waits for another process that downloads this file. On a file system without locks,
        // the size check detects concurrent writes.
        _ = partial.lock();
        if path.exists() {
            _ = fs::remove_file(&partial_path);
            return Ok(());
        }

        let offset = partial.metadata()?.len();
        match expected_size {
            Some(size) if 0 < offset && offset < size => {
                drop(stream);
                (_, stream) = request().range(offset..size).send().await?;
            }
            _ => truncate_file(&partial_path)?,
        }
        while let Some(chunk) = stream.next().await {
            partial.write_all(&chunk.map_err(DownloadError::Interrupted)?)?;
        }
        let actual = partial.metadata()?.len();
        if let Some(expected) = expected_size.filter(|&expected| expected != actual) {
            // A server that ignores `Range` sends the whole file again.
            truncate_file(&partial_path)?;
            return Err(DownloadError::Size { actual, expected });
        }
        Ok(fs::rename(&partial_path, path)?)
    }
}

fn truncate_file(path: &Path) -> io::Result<()> {
    File::create(path).map(drop)
}

/// Runs `future` on a new thread, because the caller's thread may belong to a tokio runtime.
fn block_on<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future);
    thread::scope(|scope| {
        let handle = thread::Builder::new().spawn_scoped(scope, run)?;
        handle.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// A commit hash becomes a directory name, so it must be hexadecimal.
pub(super) fn is_commit_hash(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit())
}

/// Returns the value of an environment variable, unless it is unset or empty.
pub(super) fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
