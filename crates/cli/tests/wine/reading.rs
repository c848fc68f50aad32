//! Reading needs no rights, and gives on Windows what it gives on Linux.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::machine::*;

fn machine_with_a_trace() -> Machine {
    let machine = Machine::new();
    let (recorder, _target) = machine.start_recording(&["-o=trace.etl"]);
    machine.let_it_work();
    machine.quit();
    recorder.wait().successfully();
    machine.write("etw/token", "limited");
    machine
}

#[test]
fn the_reading_commands_print_the_same_as_on_linux() {
    let machine = machine_with_a_trace();
    // On Windows the system's own modules have names too, which the .sift then holds for both.
    machine.run(&["export", "trace.etl", "-o=trace é.sift"]).successfully();
    for command in
        ["info --json", "report --json", "report --by=module", "events --json", "export --format=collapsed"]
    {
        let arguments = Vec::from_iter(command.split(' ').chain(["trace é.sift"]));
        assert_eq!(machine.run(&arguments).successfully().output, machine.on_linux(&arguments), "{command}");
    }
    let modules = machine.run(&["symbolize", "trace é.sift"]).successfully().output;
    assert!(modules.contains("target.exe"), "{modules}");
}

#[test]
fn the_viewer_serves_its_page() {
    let machine = machine_with_a_trace();
    let viewer = machine.spawn(&["view", "trace.etl", "--no-open"]);
    let url = until("the viewer prints its address", || {
        let printed = viewer.stream(0) + &viewer.stream(1);
        Some(printed.split_once("http://")?.1.split_once(char::is_whitespace)?.0.to_owned())
    });
    let (host, path) = url.split_once('/').unwrap();
    let mut connection = TcpStream::connect(host).unwrap();
    write!(connection, "GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    let mut page = String::new();
    connection.read_to_string(&mut page).unwrap();
    assert!(page.lines().next().unwrap().contains("200") && page.contains("<title>"), "{page}");
}
