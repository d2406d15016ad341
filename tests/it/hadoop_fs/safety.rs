//! File commands that are killed, that run at once, or that copy private data.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::{Child, Command, Stdio};

use super::Site;

/// Starts an `fs` command, and feeds it more than a pipe holds, so that it has begun to write.
fn begun(site: &Site, args: &str) -> Child {
    let mut command = site.command(&format!("hadoop fs {args}")).stdin(Stdio::piped()).spawn().unwrap();
    command.stdin.as_mut().unwrap().write_all(&b"half\n".repeat(1 << 18)).unwrap();
    command
}

fn mode(site: &Site, path: &str) -> u32 {
    fs::metadata(site.path(path)).unwrap().mode() & 0o777
}

fn set_mode(site: &Site, path: &str, mode: u32) {
    fs::set_permissions(site.path(path), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn what_a_killed_command_wrote_is_never_data_and_is_cleared_away() {
    for args in ["-put - /d/new", "-put -f - /d/part-00000", "-appendToFile - /d/part-00000"] {
        let site = Site::new();
        let mut killed = begun(&site, args);
        killed.kill().unwrap();
        killed.wait().unwrap();
        assert_eq!(site.names("hdfs/d").len(), 4);
        assert_eq!(site.ok("-ls -R -C /d"), "/d/_SUCCESS\n/d/part-00000\n/d/part-00001\n");
        assert_eq!(site.ok("-cat /d/*"), "a\t1\nb\t22\n");
        assert_eq!(site.ok("-du -s /d"), "9  9  /d\n");

        site.ok("-getmerge /d merged");
        assert_eq!(site.read("merged"), "a\t1\nb\t22\n");
        assert_eq!(site.names("hdfs/d"), ["_SUCCESS", "part-00000", "part-00001"]);
    }
}

#[test]
fn a_copy_under_way_is_private_and_out_of_sight() {
    let site = Site::new();
    let mut put = begun(&site, "-put - /d/new");
    assert_eq!(mode(&site, &format!("hdfs/d/{}", site.names("hdfs/d")[0])), 0o700);
    site.ok("-cp /d /copy");
    assert_eq!(site.names("hdfs/copy"), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_eq!(site.run("mapred streaming -input /d/* -output /out -mapper cat").0, 0);
    assert_eq!(site.read("hdfs/out/part-00000"), "a\t1\nb\t22\n");

    site.ok("-put input/local /d/new");
    assert_eq!(put.wait().unwrap().code(), Some(1));
    assert_eq!(site.read("hdfs/d/new"), "mine\n");
}

#[test]
fn appends_take_turns() {
    let site = Site::new();
    let lines: Vec<_> =
        (0..8).map(|number| format!("{}\n", number.to_string().repeat(10 << (2 * number)))).collect();
    let start = |line: &String| {
        let mut append =
            site.command("hadoop fs -appendToFile - /log").stdin(Stdio::piped()).spawn().unwrap();
        append.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        append
    };
    let mut appends: Vec<_> = lines.iter().chain(&lines).map(start).collect();
    appends.iter_mut().for_each(|append| drop(append.stdin.take()));
    assert!(appends.iter_mut().all(|append| append.wait().unwrap().success()));
    let log = site.read("hdfs/log");
    let mut found: Vec<_> = log.split_inclusive('\n').collect();
    found.sort_unstable();
    assert!(found == Vec::from_iter(lines.iter().flat_map(|line| [line, line])));
    assert_eq!(site.names("hdfs"), ["d", "log", "user"]);
}

#[test]
fn an_append_that_fails_adds_nothing() {
    let site = Site::new();
    symlink("nowhere", site.path("input/broken")).unwrap();
    assert_eq!(site.run("hadoop fs -appendToFile input/local input/broken /d/part-00000").0, 1);
    assert_eq!(site.read("hdfs/d/part-00000"), "a\t1\n");
}

#[test]
fn skipped_lines_are_read_only_by_name() {
    let site = Site::new();
    site.write("hdfs/d/_skipped", "bad\n");
    for folder in ["/d", "/d/*"] {
        site.ok(&format!("-getmerge {folder} merged"));
        assert_eq!(site.read("merged"), "a\t1\nb\t22\n");
    }
    assert_eq!(site.ok("-cat /d/*") + &site.ok("-text /d/*"), "a\t1\nb\t22\n".repeat(2));
    assert_eq!(site.ok("-cat /d/_skipped /d/_s*"), "bad\nbad\n");
    site.ok("-rm /d/*");
    assert!(site.names("hdfs/d").is_empty());
}

#[test]
fn a_folder_that_lacks_a_file_gets_no_success() {
    let site = Site::new();
    symlink("nowhere", site.path("hdfs/d/part-00002")).unwrap();
    fs::create_dir_all(site.path("hdfs/old/d")).unwrap();
    for (target, copy) in [("/new", "hdfs/new"), ("/old", "hdfs/old/d")] {
        assert_eq!(site.run(&format!("hadoop fs -cp /d {target}")).0, 1);
        assert_eq!(site.names(copy), ["part-00000", "part-00001"]);
    }
}

#[test]
fn a_copy_is_no_more_open_than_its_source_or_what_it_replaces() {
    let site = Site::new();
    site.write("big", vec![b'x'; 1 << 20]);
    set_mode(&site, "input", 0o700);
    set_mode(&site, "input/local", 0o600);
    set_mode(&site, "hdfs/d/part-00001", 0o600);
    for (args, copy, expected) in [
        ("-put input /in", "hdfs/in", 0o700),
        ("-cp /in /again", "hdfs/again/local", 0o600),
        ("-getmerge /d merged", "merged", 0o600),
        ("-get -f -p /d/part-00000 merged", "merged", 0o600),
        ("-appendToFile input/local /log", "hdfs/log", 0o600),
        ("-appendToFile big /log", "hdfs/log", 0o600),
        ("-put -f big /log", "hdfs/log", 0o600),
        ("-put -f input/local /d/part-00000", "hdfs/d/part-00000", 0o600),
    ] {
        site.ok(args);
        assert_eq!(mode(&site, copy), expected, "{args}");
    }
}

#[test]
fn a_copy_is_not_opened_to_another_group() {
    let site = Site::new();
    let group = |path| fs::metadata(site.path(path)).unwrap().gid();
    // Root may use any group, and anybody else one of their own. A user with only one still has that checked.
    let own = group("input/local");
    let others = nix::unistd::getgroups().unwrap().into_iter().map(|group| group.as_raw()).chain([own + 1]);
    others
        .filter(|other| *other != own)
        .any(|other| chown(site.path("input/local"), None, Some(other)).is_ok());
    set_mode(&site, "input/local", 0o640);
    site.ok("-put input/local /copy");
    site.ok("-get -f /copy input/local");
    assert_eq!(group("hdfs/copy"), group("input/local"));
    assert_eq!(mode(&site, "hdfs/copy") & !0o640, 0);
}

#[test]
fn moves_cross_file_systems() {
    let site = Site::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    site.ok("-moveToLocal /d got");
    site.ok(&format!("-fs local -mv got {}", elsewhere.path().display()));
    assert_eq!(fs::read_to_string(elsewhere.path().join("got/part-00001")).unwrap(), "b\t22\n");
    assert_eq!((site.names("hdfs"), site.path("got").exists()), (vec!["user".to_owned()], false));
}

#[test]
#[ignore = "needs strace"]
fn a_move_flushes_the_copy_and_its_folder_before_the_source_goes() {
    let site = Site::new();
    symlink(env!("CARGO_BIN_EXE_streamrun"), site.path("hadoop")).unwrap();
    for (args, source, flushed) in [
        ("-moveFromLocal input /d/in", "input", ["hdfs/d/in/local", "hdfs/d/in", "hdfs/d"].as_slice()),
        ("-moveToLocal /d/part-00000 hdfs/user/got", "hdfs/d/part-00000", &["hdfs/user/got", "hdfs/user"]),
    ] {
        let mut traced = Command::new("strace");
        traced
            .args(["-y", "-o", "trace", "-e", "trace=fsync,/rename,/unlink", "./hadoop", "fs"])
            .args(args.split(' '));
        traced
            .current_dir(site.path(""))
            .env("STREAMRUN_HDFS_ROOT", site.path("hdfs"))
            .env("TMPDIR", site.path(""));
        assert!(traced.status().unwrap().success());
        let trace = site.read("trace");
        let (before, _) = trace.split_once(&format!("/{source}\"")).unwrap();
        for path in flushed {
            let is_flush = |call: &str| call.starts_with("fsync(") && call.contains(&format!("/{path}>)"));
            assert!(before.lines().any(is_flush), "{path} in {trace}");
        }
    }
}
