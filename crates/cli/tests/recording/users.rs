//! Root, sudo and ordinary users.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;
use tracesift_testkit::{skip, succeed};

use crate::support::*;

const NOBODY: u32 = 65_534;

/// A sandbox whose working folder is nobody's.
fn shared_sandbox() -> Option<Sandbox> {
    if !is_root() {
        skip("acting as two users needs root");
        return None;
    }
    let sandbox = Sandbox::new();
    fs::set_permissions(sandbox.path(".."), Permissions::from_mode(0o755)).unwrap();
    chown(sandbox.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
    Some(sandbox)
}

fn sudo(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.tracesift(arguments);
    command.env("SUDO_UID", NOBODY.to_string()).env("SUDO_GID", NOBODY.to_string());
    command
}

fn as_nobody(sandbox: &Sandbox, arguments: &str) -> Command {
    // The checkout may be closed to other users, but an open file is not.
    let switch = format!("setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups");
    let mut command = sandbox.shell(&format!(r#"exec {switch} /proc/self/fd/9 {arguments} 9<"$TRACESIFT""#));
    command.env("TRACESIFT_HOME", sandbox.path("home"));
    command
}

fn plant_link(sandbox: &Sandbox, name: &str, target: &str) {
    symlink(target, sandbox.path(name)).unwrap();
    lchown(sandbox.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
}

#[test]
fn under_sudo_every_file_belongs_to_the_user_who_ran_it() {
    let Some(sandbox) = shared_sandbox() else { return };
    let target = sandbox.start_workload(FOREVER);
    let attach = format!("profile -m -t {} --duration 0.01 --outdir . --compress 7z", target.pid());
    for arguments in ["run -o a.sift true", &attach, "start -t none", "snapshot -o b.sift", "stop -o c.sift"]
    {
        succeed(&mut sudo(&sandbox, arguments));
    }
    assert_eq!(sandbox.files().len(), 5);
    for name in sandbox.files() {
        let file = sandbox.path(&name).metadata().unwrap();
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (NOBODY, NOBODY, 0o600), "{name}");
    }
}

#[test]
fn as_user_runs_the_program_without_roots_rights_and_still_records_it() {
    let Some(sandbox) = shared_sandbox() else { return };
    let script =
        "$WORKLOAD 100 >/dev/null; grep -E '^([UG]id|Groups|CapPrm)' /proc/self/status; echo $USER $SUDO_UID";
    let ids = format!("{NOBODY} ").repeat(4);
    for mut command in [sudo(&sandbox, "run --as-user"), sandbox.tracesift("run --as-user=nobody")] {
        let printed = stdout(command.args(["-o", "a.sift", "sh", "-c", script]));
        assert_eq!(
            Vec::from_iter(printed.split_whitespace()).join(" "),
            format!("Uid: {ids}Gid: {ids}Groups: {NOBODY} CapPrm: 0000000000000000 nobody")
        );
        assert!(samples_in(&sandbox.trace("a.sift"), "sixty") > 5);
    }
    assert_eq!(stdout(&mut sudo(&sandbox, "run -o a.sift id -u")), "0\n");
    expect(&mut sandbox.tracesift("run --as-user true"), 125, "--as-user=NAME");
    expect(&mut sandbox.tracesift("run --as-user=no-such-user true"), 125, "there is no user");
    expect(&mut sudo(&sandbox, "profile --as-user -t 1 -o b.sift"), 2, "needs a command");
    expect(&mut as_nobody(&sandbox, "run --as-user=root true"), 125, "only root");
}

#[test]
fn root_follows_a_users_link_only_into_that_users_folders() {
    let Some(sandbox) = shared_sandbox() else { return };
    fs::create_dir(sandbox.path("roots")).unwrap();
    fs::write(sandbox.path("roots/a.sift"), "precious").unwrap();
    plant_link(&sandbox, "file.sift", "roots/a.sift");
    plant_link(&sandbox, "folder", "roots");
    plant_link(&sandbox, "dangling.sift", "roots/new.sift");
    symlink("file.sift", sandbox.path("chain.sift")).unwrap();
    for output in ["-o file.sift", "-o folder/a.sift", "-o folder/b.sift", "--outdir folder", "-o chain.sift"]
    {
        expect(&mut sudo(&sandbox, &format!("run {output} true")), 125, "another user's link");
    }
    expect(&mut sudo(&sandbox, "run -o dangling.sift true"), 125, "not a regular file");
    assert_eq!(fs::read(sandbox.path("roots/a.sift")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(sandbox.path("roots")).unwrap().count(), 1);

    plant_link(&sandbox, "own", sandbox.path("").to_str().unwrap());
    succeed(&mut sudo(&sandbox, "run -o own/b.sift true"));
    assert!(sandbox.trace("b.sift").complete);
}

#[test]
fn a_folder_that_the_target_swaps_for_a_link_leads_root_nowhere_else() {
    let Some(sandbox) = shared_sandbox() else { return };
    for folder in ["roots", "out"] {
        fs::create_dir(sandbox.path(folder)).unwrap();
    }
    fs::write(sandbox.path("roots/a.sift"), "precious").unwrap();
    let mut command = sudo(&sandbox, "run --as-user --compress 7z -o out/a.7z sh -c");
    expect(command.arg("mv out moved; ln -s roots out"), 125, "another user's link");
    assert_eq!(fs::read(sandbox.path("roots/a.sift")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(sandbox.path("roots")).unwrap().count(), 1);
    assert!(sandbox.trace("moved/a.sift").complete);
}

#[test]
fn root_keeps_no_session_where_another_user_could_replace_it() {
    let Some(sandbox) = shared_sandbox() else { return };
    let mut start = sandbox.tracesift("start -t none");
    expect(start.env("TRACESIFT_HOME", sandbox.path("home")), 1, "another user controls");
    assert!(sandbox.files().is_empty());
}

#[test]
fn another_user_cannot_reach_a_recording() {
    let Some(sandbox) = shared_sandbox() else { return };
    succeed(&mut sandbox.tracesift("start -t none"));
    expect(as_nobody(&sandbox, "cancel").env("TRACESIFT_HOME", sandbox.home()), 1, "another user owns it");
    assert!(stdout(&mut sandbox.tracesift("status")).contains("recording"));
}

#[test]
fn an_ordinary_user_records_their_own_processes_and_is_told_of_the_rest() {
    let Some(sandbox) = shared_sandbox() else { return };
    let report: Value =
        serde_json::from_slice(&as_nobody(&sandbox, "doctor --json").output().unwrap().stdout).unwrap();
    let verdict = |name: &str| {
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .map(|it| it["verdict"].clone())
    };
    if verdict("Sampling").unwrap() == "failed" {
        expect(&mut as_nobody(&sandbox, "run true"), 125, "sudo");
        return;
    }
    assert_eq!(verdict("Test recording").unwrap(), "ok", "{report}");
    let note = if verdict("Kernel frames").unwrap() == "ok" { "" } else { "sudo" };
    expect(&mut as_nobody(&sandbox, "run --as-user -o a.sift $WORKLOAD 100"), 0, note);
    assert!(samples_in(&sandbox.trace("a.sift"), "sixty") > 5);

    let roots = sandbox.start_workload(FOREVER);
    expect(
        &mut as_nobody(&sandbox, &format!("profile -t {} -o b.sift", roots.pid())),
        1,
        "belongs to another user",
    );
    assert!(!sandbox.path("b.sift").exists());

    expect(&mut as_nobody(&sandbox, &format!("start -t {}", sandbox.name)), 0, "belongs to another user");
    let mut own = sandbox.command(sandbox.workload());
    let own = Running::start(own.arg(FOREVER).uid(NOBODY).gid(NOBODY));
    eventually("the user's own process", || {
        succeed(&mut as_nobody(&sandbox, "snapshot -o c.sift"));
        samples_in(&sandbox.trace("c.sift"), "sixty") > 0
    });
    succeed(&mut as_nobody(&sandbox, "stop -o c.sift"));
    assert_eq!(sampled_pids(&sandbox.trace("c.sift")), [own.pid()]);
}
