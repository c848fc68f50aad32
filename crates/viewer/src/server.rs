//! Who may ask: only a client on this machine that knows the token and uses a loopback name.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::http::{self, Request, Response};
use crate::{Api, page};

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
    ticket: String,
    ticket_is_used: AtomicBool,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        Ok(Self {
            listener,
            port,
            token: secret()?,
            ticket: secret()?,
            ticket_is_used: AtomicBool::new(false),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Leads to the page once. This is what to hand to a browser, as other users can read its command line.
    pub fn single_use_url(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, self.ticket)
    }

    pub fn serve(&self, api: &Api) -> ! {
        // Each connection's thread would otherwise keep the large buffers that it once freed.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: this only sets a limit of the allocator, which takes its own lock.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
        std::thread::scope(|scope| {
            scope.spawn(|| api.prepare());
            loop {
                let started = self.listener.accept().and_then(|(stream, _)| {
                    let converse = move || http::converse(&stream, |request| self.respond(api, request));
                    std::thread::Builder::new().spawn_scoped(scope, converse)
                });
                // Out of files or threads for now; idle connections time out.
                if started.is_err() {
                    std::thread::sleep(Duration::from_millis(50));
                }
            }
        })
    }

    fn respond(&self, api: &Api, request: &Request) -> Response {
        // Any other name could be a stranger's that points here. The port differs behind an SSH tunnel.
        let host = request.host.trim_end_matches(|digit: char| digit.is_ascii_digit()).strip_suffix(':');
        if !["127.0.0.1", "localhost", "[::1]"].contains(&host.unwrap_or(request.host)) {
            return Response::refusal("403 Forbidden", "The viewer answers only as 127.0.0.1 or localhost.");
        }
        let path = request.path.trim_start_matches('/');
        let (key, rest) = path.split_once('/').map_or((path, None), |(key, rest)| (key, Some(rest)));
        let has_token = is_same(key, &self.token);
        match rest {
            Some(name) if has_token => {
                match name.strip_prefix("api/").map(|question| api.answer(question, request.query)) {
                    Some(Ok(json)) => Response::ok("application/json", json),
                    Some(Err(problem)) => Response::refusal("400 Bad Request", &problem),
                    None => page::file(name)
                        .unwrap_or_else(|| Response::refusal("404 Not Found", "There is no such file.")),
                }
            }
            None if has_token
                || is_same(key, &self.ticket) && !self.ticket_is_used.swap(true, Ordering::SeqCst) =>
            {
                Response::redirect(&format!("/{}/", self.token))
            }
            _ => Response::refusal("403 Forbidden", "Open the whole address that `tracesift view` printed."),
        }
    }
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Takes the same time wherever the two differ.
fn is_same(given: &str, secret: &str) -> bool {
    let difference =
        given.bytes().zip(secret.bytes()).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
    given.len() == secret.len() && difference == 0
}
