use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tracesift_query::sketch::Sketch;
use tracesift_trace::sift;

use crate::fixture;

struct Viewer {
    child: Child,
    host: String,
    token: String,
}

fn view(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracesift"));
    command.arg("view").args(arguments).current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl Viewer {
    fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let ["http:", "", host, token, ""] = url.split('/').collect::<Vec<_>>()[..] else { panic!("{url}") };
        Self { child, host: host.into(), token: token.into() }
    }

    fn get_as(&self, host: &str, path: &str) -> String {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn get(&self, path: &str) -> String {
        self.get_as(&self.host, &format!("{}/{path}", self.token))
    }

    fn ask(&self, question: &str) -> Option<Value> {
        serde_json::from_str(self.get(&format!("api/{question}")).split_once("\r\n\r\n")?.1).ok()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn known() -> (tempfile::TempDir, Viewer) {
    let folder = tempfile::tempdir().unwrap();
    fixture::write(folder.path());
    let viewer = Viewer::start(&mut view(folder.path(), &["known.sift", "--no-open"]));
    (folder, viewer)
}

#[test]
fn only_the_token_under_a_loopback_name_is_answered() {
    let (_folder, viewer) = known();
    assert!(viewer.host.starts_with("127.0.0.1:"));
    let page = viewer.get("");
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("default-src 'none'"), "{page}");
    let overview = format!("{}/api/overview", viewer.token);
    assert!(viewer.get_as("localhost:9000", &overview).starts_with("HTTP/1.1 200"));
    for (host, path) in [
        (&*viewer.host, "api/overview"),
        (&viewer.host, &overview[1..]),
        ("localhost.invalid", &overview),
        ("", &overview),
    ] {
        assert!(viewer.get_as(host, path).starts_with("HTTP/1.1 403"), "{host} {path}");
    }
    assert!(viewer.get("../server.c").starts_with("HTTP/1.1 404"));
}

#[test]
fn an_edited_address_gets_an_answer_or_a_refusal() {
    let (_folder, viewer) = known();
    for question in
        ["timeline", "tree", "flame", "lines", "names", "source", "wait", "events", "event", "sheet"]
    {
        for key in "from to tracks show weight focus hide hideModule path open zoom function limit pixels id kind file offset".split(' ') {
            for value in ["-1", "0", "99999", "1e300", "t99", "é"] {
                let sound = "pixels=99&limit=9&offset=0&function=2&id=0&by=time&show=all,p0,t0,e0,c0&from=0.5&to=1";
                let response = viewer.get(&format!("api/{question}?{sound}&{key}={value}"));
                assert!(matches!(response.get(9..12), Some("200" | "400")), "{question} {key}={value}");
            }
        }
    }
}

#[test]
fn the_timeline_adds_up_and_tells_the_states_apart() {
    let (_folder, viewer) = known();
    let tracks = &viewer.ask("timeline?from=0&to=1&pixels=20&show=all,p0,t1").unwrap()["tracks"];
    let sum =
        |track: &str| tracks[track]["values"].as_array().unwrap().iter().flat_map(Value::as_u64).sum::<u64>();
    assert_eq!(["all", "p0", "t1", "events"].map(sum), [1000, 800, 300, 301]);
    assert_eq!(tracks["t1"]["states"], "bbbbbbbbbqrrrrrrrrrr");
}

#[test]
fn source_is_served_only_if_lines_name_it_and_its_folder_is_allowed() {
    let outer = tempfile::tempdir().unwrap();
    let work = outer.path().join("work");
    fs::create_dir(&work).unwrap();
    for (path, text) in [("work/inside.c", "inside"), ("work/notes.txt", "notes"), ("outside.c", "outside")] {
        fs::write(outer.path().join(path), text).unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("../outside.c", work.join("link.c")).unwrap();
    let mut sketch = Sketch::default();
    let outside = outer.path().join("outside.c");
    sketch.stack(&format!(
        "a@inside.c:1;notes.txt;b@../outside.c:1;c@link.c:1;d@/build/../outside.c:1;e@{}:1",
        outside.display()
    ));
    sift::write(File::create(work.join("a.sift")).unwrap(), &sketch.finish()).unwrap();
    let served = |options: &[&str]| {
        let viewer = Viewer::start(view(&work, &["a.sift", "--no-open"]).args(options));
        let answers = (0..20).filter_map(|id| viewer.ask(&format!("source?file={id}")));
        let mut texts: Vec<String> =
            answers.filter_map(|answer| Some(answer["lines"][0].as_str()?.to_owned())).collect();
        texts.dedup();
        texts
    };
    assert_eq!(served(&["--source-map", "/build=."]), ["inside"]);
    assert_eq!(served(&["--source", ".."]), ["inside", "outside"]);
}

#[test]
fn a_taken_port_is_named() {
    let (folder, viewer) = known();
    let port = viewer.host.rsplit(':').next().unwrap();
    let output = view(folder.path(), &["known.sift", "--no-open", "--port", port]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("cannot listen on port {port}")));
}

#[cfg(unix)]
#[test]
fn the_browser_gets_an_address_that_works_once() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let [browser, opened] = ["browser", "opened"].map(|name| folder.path().join(name));
    fs::write(&browser, "#!/bin/sh\nprintf %s \"$1\" > opened\n").unwrap();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o700)).unwrap();
    tracesift_testkit::succeed(Command::new("mkfifo").arg(&opened));
    fixture::write(folder.path());
    let viewer = Viewer::start(view(folder.path(), &["known.sift"]).env("BROWSER", &browser));
    let url = fs::read_to_string(opened).unwrap();
    let ticket = url.rsplit('/').next().unwrap();
    assert!(!url.contains(&viewer.token));
    assert!(viewer.get_as(&viewer.host, ticket).contains(&format!("Location: /{}/", viewer.token)));
    assert!(viewer.get_as(&viewer.host, ticket).starts_with("HTTP/1.1 403"));
}
