//! Model files from the Hugging Face Hub, in the cache that its own tools use.

mod client;

use std::path::{Path, PathBuf};
use std::{env, fs};

use client::{DownloadError, HubClient, get_variable, is_commit_hash};

use crate::error::{LmError, Result};
use crate::files::CONFIG;

/// One commit of a model on the Hub: the latest one at the time of its first download.
pub(crate) struct Snapshot {
    name: String,
    commit: String,
    directory: PathBuf,
}

impl Snapshot {
    /// Opens the cached commit of the model `name`, or else looks up its latest commit.
    pub fn open(name: &str) -> Result<Self> {
        let not_found = |reason: &str| LmError::NoBase { name: name.into(), reason: reason.into() };
        if !is_hub_name(name) {
            return Err(not_found(
                "it is neither a directory nor a hub name such as google/flan-t5-small",
            ));
        }
        let model_directory = find_cache_directory()
            .ok_or_else(|| not_found("there is no home directory for the cache; set HF_HOME"))?
            .join(format!("models--{}", name.replace('/', "--")));
        let reference_path = model_directory.join("refs/main");
        let reference = fs::read_to_string(&reference_path).unwrap_or_default();
        let mut commit = reference.trim().to_owned();
        if !is_commit_hash(&commit) {
            require_online(name, CONFIG, &model_directory)?;
            commit = HubClient::new(name)
                .and_then(|client| client.get_latest_commit())
                .map_err(|error| convert_error(name, CONFIG, error))?;
            fs::create_dir_all(model_directory.join("refs"))
                .and_then(|()| fs::write(&reference_path, &commit))
                .map_err(|error| LmError::from_write_error(&reference_path, error))?;
        }
        let directory = model_directory.join("snapshots").join(&commit);
        Ok(Self { name: name.into(), commit, directory })
    }

    /// The cache directory that holds the files downloaded so far.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Returns the path of `file`, which is downloaded unless it is cached.
    pub fn fetch_file(&self, file: &str) -> Result<PathBuf> {
        let path = self.directory.join(file);
        if !path.exists() {
            require_online(&self.name, file, &self.directory)?;
            HubClient::new(&self.name)
                .and_then(|client| client.download_file(&self.commit, file, &path))
                .map_err(|error| convert_error(&self.name, file, error))?;
        }
        Ok(path)
    }
}

/// Fails if `HF_HUB_OFFLINE` is set. hf-hub does not read that variable.
fn require_online(name: &str, file: &str, directory: &Path) -> Result<()> {
    let value = get_variable("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
    if !matches!(value.as_str(), "1" | "on" | "yes" | "true") {
        return Ok(());
    }
    let reason = format!("HF_HUB_OFFLINE is set, and its {file} is not in {}", directory.display());
    Err(LmError::NoBase { name: name.into(), reason })
}

fn convert_error(name: &str, file: &str, error: DownloadError) -> LmError {
    if error.is_not_found() {
        let reason = format!(
            "it is not a directory, and the hub has no {file} for it that you may read ({error})"
        );
        return LmError::NoBase { name: name.into(), reason };
    }
    LmError::Download { name: name.into(), file: file.into(), reason: error.format_with_cause() }
}

/// Returns true if `name` has the form `model` or `owner/model` and is not an existing path.
fn is_hub_name(name: &str) -> bool {
    name.splitn(2, '/').all(crate::files::is_plain_name) && !Path::new(name).exists()
}

/// hf-hub's `resolve_cache_dir` takes an empty variable as a path, and uses `/tmp` without `HOME`.
fn find_cache_directory() -> Option<PathBuf> {
    let get_path = |name| get_variable(name).map(PathBuf::from);
    let user_cache = get_path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let hf_home = get_path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
    get_path("HF_HUB_CACHE")
        .or_else(|| get_path("HUGGINGFACE_HUB_CACHE"))
        .or_else(|| Some(hf_home?.join("hub")))
}
