use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Stdio};

use super::*;

struct Server {
    process: Child,
    url: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Serves the folder `store`, over TLS if there is a certificate. It logs requests in the file `requests`.
fn static_server(case: &Case) -> Server {
    const SCRIPT: &str = "
import functools, http.server, os, ssl
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory='store')
server, scheme = http.server.ThreadingHTTPServer(('127.0.0.1', 0), handler), 'http'
if os.path.exists('certificate'):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain('certificate', 'key')
    server.socket, scheme = tls.wrap_socket(server.socket, server_side=True), 'https'
print(f'{scheme}://127.0.0.1:{server.server_port}', flush=True)
server.serve_forever()";
    let log = File::create(case.path("requests")).unwrap();
    let mut process =
        case.command("python3").args(["-c", SCRIPT]).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    Server { process, url }
}

fn debuginfod(case: &Case) -> Server {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = case.command("debuginfod");
    command
        .args(["-p", &port.to_string(), "-d", "index", "-F", "build"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Server { process: command.spawn().unwrap(), url: format!("http://127.0.0.1:{port}") };
    let ask = format!("urllib.request.urlopen('{}/buildid/{BUILD_ID}/executable')", server.url);
    case.sh(&format!(
        "timeout 60 sh -c \"until python3 -c \\\"import urllib.request; {ask}\\\"; do sleep 0.1; done\""
    ));
    server
}

/// Runs `script` with `$folder` as the PDB's folder in `store`.
fn publish(case: &Case, script: &str) {
    case.sh(&format!(
        "folder=store/app.pdb/$(llvm-pdbutil dump --summary build/app.pdb | sed -n 's/.*GUID: //p' | tr -d '{{}}-')1
         mkdir -p $folder; {script}"
    ));
}

#[test]
fn debuginfod_gives_names_and_the_cache_gives_them_again_without_it() {
    let case = Case::elf();
    case.sh("cp customer.sift unnamed");
    let server = debuginfod(&case);
    let url = server.url.clone();
    succeed(case.symbolize(&[]).env("DEBUGINFOD_URLS", &url));
    assert_eq!(case.stored_name(), answer());

    drop(server);
    case.sh("cp unnamed customer.sift");
    assert!(!messages(succeed(&mut case.symbolize(&["--symbols", &url]))).contains("gave up"));
    assert_eq!(case.stored_name(), answer());
}

#[test]
fn a_symbol_store_gives_plain_and_compressed_pdbs_into_the_named_cache() {
    for script in ["cp build/app.pdb $folder", "gcab -cnz $folder/app.pd_ build/app.pdb"] {
        let case = Case::windows();
        publish(&case, script);
        let server = static_server(&case);
        succeed(case.symbolize(&[]).env("_NT_SYMBOL_PATH", format!("absent;srv*cache*{}", server.url)));
        assert_eq!(case.stored_name(), answer());
        case.sh("cmp cache/app.pdb/*/app.pdb build/app.pdb; test $(find cache -type f | wc -l) = 1");
    }
}

#[test]
fn a_symbol_store_gives_elf_debug_files_as_it_does_for_dotnet() {
    let case = Case::elf();
    let identity = ModuleIdentity::BuildId((1..=20).collect());
    case.record([Module { identity, text_bias: Some(0), ..Module::elf(b"/customer/app") }]);
    let folder = format!("store/_.debug/elf-buildid-sym-{BUILD_ID:0<40}");
    case.sh(&format!("mkdir -p {folder}; objcopy --only-keep-debug build/app {folder}/_.debug"));
    let server = static_server(&case);
    succeed(case.symbolize(&[]).env("_NT_SYMBOL_PATH", format!("srv*{}", server.url)));
    assert_eq!(case.stored_name(), answer());
    case.sh("! grep /buildid/ requests");
}

#[test]
fn a_wrong_download_is_neither_used_nor_kept() {
    for script in ["echo '<html>' >$folder/app.pdb", "echo MSCF >$folder/app.pd_"] {
        let case = Case::windows();
        publish(&case, script);
        let server = static_server(&case);
        let output = succeed(&mut case.symbolize(&["--symbols", &format!("srv*cache*{}", server.url)]));
        assert!(messages(output).contains("is not of the build"));
        assert_eq!(case.stored_name(), None);
        case.sh("test -z \"$(find cache -type f)\"");
    }
}

#[test]
fn a_server_is_asked_only_for_its_kind_of_file_and_only_for_what_is_missing() {
    let (windows, elf) = (Case::windows(), Case::elf());
    let server = static_server(&windows);
    succeed(windows.symbolize(&[]).env("DEBUGINFOD_URLS", &server.url));
    succeed(&mut windows.symbolize(&["--symbols", &server.url, "--symbols", "build"]));
    windows.sh("test ! -s requests");
    succeed(&mut elf.symbolize(&["--symbols", &server.url]));
    windows.sh(&format!("grep /buildid/{BUILD_ID}/debuginfo requests"));
}

#[test]
fn the_files_of_several_modules_are_asked_for_at_once() {
    let case = Case::elf();
    let module =
        |id| Module { identity: ModuleIdentity::BuildId(vec![id; 20]), ..Module::elf(b"/customer/app") };
    case.record((1..=4).map(module));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    // None is answered, and no download starts once another has timed out.
    succeed(case.symbolize(&["--symbols", &url]).env("DEBUGINFOD_TIMEOUT", "3"));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.incoming().map_while(Result::ok).count(), 4);
}

#[test]
fn a_silent_server_is_given_up_on_and_the_next_is_asked() {
    let case = Case::windows();
    publish(&case, "cp build/app.pdb $folder");
    let (silent, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), static_server(&case));
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    let mut command = case.symbolize(&["--symbols", &silent_url, "--symbols", &server.url]);
    assert!(
        messages(succeed(command.env("DEBUGINFOD_TIMEOUT", "3")))
            .contains(&format!("gave up on the symbol server {silent_url}"))
    );
    assert_eq!(case.stored_name(), answer());
}

#[test]
fn https_needs_a_certificate_that_the_system_trusts() {
    let case = Case::windows();
    publish(&case, "cp build/app.pdb $folder");
    case.sh(
        "make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 -keyout $2 -out $1 \\
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE; }
         make certificate key; make stranger unused",
    );
    let server = static_server(&case);
    let symbolize = |trusted| {
        messages(succeed(case.symbolize(&["--symbols", &server.url]).env("SSL_CERT_FILE", trusted)))
    };
    assert!(symbolize("stranger").contains("certificate"));
    assert_eq!(case.stored_name(), None);
    symbolize("certificate");
    assert_eq!(case.stored_name(), answer());
}
