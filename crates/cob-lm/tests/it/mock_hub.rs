//! A loopback HTTP server with the Hugging Face Hub's download protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub const COMMIT: &str = "c0ffeec0ffeec0ffeec0ffeec0ffeec0ffeec0ff";
pub const TOKEN: &str = "test-token";
/// The offset at which [`Fault::Truncate`] ends a transfer.
pub const TRUNCATED_LENGTH: usize = 1000;

/// How the server misbehaves. The faults of a body apply only to weights.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Responds with 503 to this many further requests.
    Unavailable(usize),
    /// Responds with 401 unless the request has [`TOKEN`].
    RequireToken,
    /// Closes the connection at [`TRUNCATED_LENGTH`] in every transfer.
    Truncate,
    /// Closes the connection after each third of the file.
    Disconnect,
    /// Sends the whole file in response to a `Range` request.
    IgnoreRange,
    /// Sends half of the file with a matching `Content-Length`, and the true `X-Linked-Size`.
    ShortBody,
}

pub struct State {
    pub fault: Fault,
    /// The first offset of each `Range` request.
    pub range_offsets: Vec<usize>,
    pub request_count: usize,
    directory: PathBuf,
}

/// Serves a directory as the model `test/tiny`.
pub struct MockHub {
    pub endpoint: String,
    pub state: Arc<Mutex<State>>,
}

impl MockHub {
    pub fn start(directory: impl AsRef<Path>, fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let directory = directory.as_ref().into();
        let state = State { fault, range_offsets: Vec::new(), request_count: 0, directory };
        let state = Arc::new(Mutex::new(state));
        let server_state = state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let response = server_state.lock().unwrap().build_response(&read_request(&stream));
                // The client closes the connection if it needs only the headers.
                _ = stream.write_all(&response);
            }
        });
        Self { endpoint, state }
    }

    pub fn set_fault(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }
}

fn read_request(stream: &TcpStream) -> Vec<String> {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect()
}

fn format_response(status: u16, headers: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body].concat()
}

impl State {
    fn build_response(&mut self, request: &[String]) -> Vec<u8> {
        self.request_count += 1;
        let get_header = |prefix| request.iter().find_map(|line| line.strip_prefix(prefix));
        if let Fault::Unavailable(count @ 1..) = &mut self.fault {
            *count -= 1;
            return format_response(503, "", 0, b"");
        }
        if self.fault == Fault::RequireToken && get_header("authorization: Bearer ") != Some(TOKEN)
        {
            return format_response(401, "", 0, b"");
        }
        let url = request[0].split(' ').nth(1).unwrap();
        let file = url.rsplit('/').next().unwrap();
        let is_weights = file.ends_with(".safetensors");
        let content = match std::fs::read(self.directory.join(file)) {
            Ok(content) if url.contains("/test/tiny/resolve/") || url.contains("/cdn/") => content,
            _ => return format_response(404, "", 0, b""),
        };
        // Like the Hub, it redirects the weights to a CDN, which sends no commit hash.
        if is_weights && !url.contains("/cdn/") {
            return format_response(302, &format!("Location: /cdn/{file}\r\n"), 0, b"");
        }
        if request[0].starts_with("HEAD") {
            let headers = format!("ETag: \"{file}\"\r\nX-Repo-Commit: {COMMIT}\r\n");
            return format_response(
                200,
                if is_weights { "" } else { &headers },
                content.len(),
                b"",
            );
        }

        let offset = get_header("range: bytes=")
            .map(|range| range.split('-').next().unwrap().parse::<usize>().unwrap());
        self.range_offsets.extend(offset);
        let start = offset.filter(|_| self.fault != Fault::IgnoreRange).unwrap_or(0);
        let status = if start > 0 { 206 } else { 200 };
        let size = content.len();
        let end = match self.fault {
            Fault::Truncate if is_weights => TRUNCATED_LENGTH,
            Fault::Disconnect if is_weights => size.min(start + size.div_ceil(3)),
            Fault::ShortBody if is_weights => {
                let headers = format!("X-Linked-Size: {size}\r\n");
                return format_response(200, &headers, size / 2, &content[..size / 2]);
            }
            _ => size,
        };
        format_response(status, "", size - start, &content[start..end])
    }
}
