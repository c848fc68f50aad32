//! As much HTTP/1.1 as a browser on the same machine needs: GET requests on kept connections.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// The state of the page travels in the query, and Chromium's addresses end at 2 MB.
const LARGEST_REQUEST: u64 = 3 << 20;
const MOST_HEADERS: usize = 100;
const IDLE: Duration = Duration::from_secs(120);

const SAFETY_HEADERS: &str = "\
Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
Cross-Origin-Resource-Policy: same-origin\r\n\
X-Content-Type-Options: nosniff\r\n\
Referrer-Policy: no-referrer\r\n";

pub(crate) struct Request<'a> {
    pub host: &'a str,
    pub path: &'a str,
    pub query: &'a str,
}

pub(crate) struct Response {
    status: &'static str,
    headers: String,
    cache: &'static str,
    body: Vec<u8>,
}

impl Response {
    pub fn ok(media_type: &str, body: Vec<u8>) -> Self {
        Self { status: "200 OK", headers: format!("Content-Type: {media_type}\r\n"), cache: "no-store", body }
    }

    /// For what holds nothing of the trace.
    pub fn cached(self) -> Self {
        Self { cache: "private, max-age=86400", ..self }
    }

    pub fn refusal(status: &'static str, reason: &str) -> Self {
        Self { status, ..Self::ok("text/plain; charset=utf-8", reason.into()) }
    }

    pub fn redirect(location: &str) -> Self {
        Self {
            status: "303 See Other",
            headers: format!("Location: {location}\r\n"),
            ..Self::ok("", Vec::new())
        }
    }

    fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self { status, headers, cache, body } = self;
        let head = format!(
            "HTTP/1.1 {status}\r\n{headers}{SAFETY_HEADERS}Cache-Control: {cache}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        stream.write_all(&[head.as_bytes(), body].concat())
    }
}

/// Answers the requests of one connection until it ends.
pub(crate) fn converse(stream: &TcpStream, respond: impl Fn(&Request) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(IDLE))?;
    let mut input = BufReader::new(stream);
    loop {
        let mut head = Vec::new();
        let mut limited = input.by_ref().take(LARGEST_REQUEST);
        while limited.read_until(b'\n', &mut head)? > 2 {}
        if head.is_empty() {
            return Ok(());
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        if !parsed.parse(&head).is_ok_and(|status| status.is_complete()) || parsed.method != Some("GET") {
            return Response::refusal(
                "400 Bad Request",
                "Only GET requests of a browser's size are answered.",
            )
            .write(stream);
        }
        let header = |name: &str| {
            let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.and_then(|header| str::from_utf8(header.value).ok()).unwrap_or_default()
        };
        let target = parsed.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        respond(&Request { host: header("host"), path, query }).write(stream)?;
        if parsed.version == Some(0) || header("connection").eq_ignore_ascii_case("close") {
            return Ok(());
        }
    }
}
