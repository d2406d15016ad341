//! S3 and HDFS, against real services: `tests/services/services start hadoop s3`, then its `env`.

pub mod place;
pub mod proxy;
mod s3_faults;
mod secure_hdfs;

use std::io::{ErrorKind, Read};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use place::{Kind, Place, add, connect_with, failure, noise, open, variable};
use streamrun::internals::storage::remote::Upload;

/// Runs each function as one test per store.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        on_both_stores!(@ s3, S3, $($test),*);
        on_both_stores!(@ hdfs, Hdfs, $($test),*);
    };
    (@ $module:ident, $kind:ident, $($test:ident),*) => {
        mod $module {$(
            #[test]
            #[ignore = "needs tests/services"]
            fn $test() {
                super::$test(&super::Place::new(super::Kind::$kind));
            }
        )*}
    };
}
pub(crate) use on_both_stores;

on_both_stores! {
    an_output_appears_only_at_commit,
    a_long_listing_misses_nothing,
    odd_names_come_back_unchanged,
    reads_run_from_any_offset_to_the_end,
    a_file_that_changes_in_mid_read_is_an_error,
    overwrite_keeps_the_old_output_until_commit,
    a_dropped_output_leaves_nothing,
    a_failed_file_must_be_added_again,
    only_one_racer_wins,
    files_and_folders_come_and_go,
    unsafe_outputs_are_refused,
    a_store_that_goes_silent_is_an_error,
}

fn an_output_appears_only_at_commit(place: &Place) {
    let upload = place.stage(&[("part-00000", b"a\t1\n"), ("empty", b""), ("sub/deep", b"x")], false);
    assert_eq!(place.store.stat(&place.out).unwrap(), None);
    assert_eq!(place.store.list(&place.out).unwrap(), []);
    upload.commit(true).unwrap();

    assert_eq!(place.names(&place.out), ["_SUCCESS", "empty", "part-00000", "sub"]);
    assert_eq!(place.staged(), 0);
    assert_eq!((place.read("part-00000"), place.read("empty")), (b"a\t1\n".to_vec(), vec![]));
    for entry in place.store.list(&place.out).unwrap() {
        assert_eq!(entry.is_dir, entry.name == "sub");
        assert_eq!(place.store.stat(&place.path(&entry.name)).unwrap(), Some(entry));
    }
    assert!(place.store.stat("/").unwrap().unwrap().is_dir);
    assert!(place.names("/").contains(&place.folder[1..].to_owned()));
    assert_eq!(place.store.list(&place.path("part-00000")).unwrap(), []);
    for missing in ["part-0", "part-00000/below"] {
        assert_eq!(place.store.stat(&place.path(missing)).unwrap(), None);
    }
}

fn a_long_listing_misses_nothing(place: &Place) {
    let names: Vec<_> = (0..1100).map(|number| format!("part-{number:05}")).collect();
    let upload = place.stage(&[], false);
    thread::scope(|scope| {
        for share in names.chunks(100) {
            scope.spawn(|| share.iter().for_each(|name| add(&*upload, name, b"").unwrap()));
        }
    });
    upload.commit(false).unwrap();
    assert_eq!(place.names(&place.out), names);

    place.publish(&[("only", b"")]);
    assert_eq!(place.names(&place.out), ["_SUCCESS", "only"]);
}

fn odd_names_come_back_unchanged(place: &Place) {
    let mut names = ["a b", " edges ", "a+b", "100%", "%41", "é日本", "q?x=1&y#z", "<a>'\"", "[*]{a,b}"];
    names.sort();
    place.publish(&names.map(|name| (name, name.as_bytes())));
    let mut listed = place.names(&place.out);
    listed.retain(|name| name != "_SUCCESS");
    assert_eq!(listed, names);
    for name in names {
        assert_eq!(place.read(name), name.as_bytes());
    }

    let odd_folder = format!("{}/day=1 +%2F&é", place.folder);
    place.store.begin(&odd_folder, false).unwrap().commit(true).unwrap();
    assert_eq!(place.names(&odd_folder), ["_SUCCESS"]);
    place.publish(&[]);
    assert_eq!(place.names(&place.out), ["_SUCCESS"]);
}

fn reads_run_from_any_offset_to_the_end(place: &Place) {
    let content = noise((17 << 20) + 5, 1);
    let length = content.len() as u64;
    place.publish(&[("big", &content)]);
    for wanted in
        [0..length, 1..2, 5_000_000..14_000_000, 9 << 20..9 << 20, length - 1..u64::MAX, length..length]
    {
        let mut read = Vec::new();
        open(&*place.store, &place.path("big"), wanted.clone()).unwrap().read_to_end(&mut read).unwrap();
        assert!(read == content[wanted.start as usize..], "{wanted:?}");
    }
    let error = failure(open(&*place.store, &place.path("big"), length + 1..length + 2));
    assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
}

fn a_file_that_changes_in_mid_read_is_an_error(place: &Place) {
    for (name, length) in [("file", 1 << 20), ("file", 10), ("another", 0)] {
        place.publish(&[("file", &noise(1 << 20, 1))]);
        let mut reader = open(&*place.store, &place.path("file"), 0..1).unwrap();
        reader.read_exact(&mut [0]).unwrap();
        place.publish(&[(name, &noise(length, 2))]);
        for _ in 0..2 {
            let message = failure(reader.read_to_end(&mut Vec::new())).to_string();
            assert!(message.ends_with("/out/file: the file changed while it was being read"), "{message}");
        }
    }
}

fn overwrite_keeps_the_old_output_until_commit(place: &Place) {
    let neighbour = format!("{}-2", place.out);
    place.store.begin(&neighbour, false).unwrap().commit(true).unwrap();
    place.publish(&[("part-0", b"old"), ("part-1", b"old"), ("sub/old", b"old")]);
    let upload = place.stage(&[("part-0", b"new"), ("sub/new", b"new")], true);
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-0", "part-1", "sub"]);
    assert_eq!(place.read("part-0"), b"old");

    upload.commit(false).unwrap();
    assert_eq!(place.names(&place.out), ["part-0", "sub"]);
    assert_eq!(place.names(&place.path("sub")), ["new"]);
    assert_eq!(place.read("part-0"), b"new");
    assert_eq!(place.names(&neighbour), ["_SUCCESS"]);
    assert_eq!(place.staged(), 0);
}

fn a_dropped_output_leaves_nothing(place: &Place) {
    let upload = place.stage(&[("part-0", b"new")], false);
    assert_eq!(place.staged(), 1);
    drop(upload);
    assert_eq!((place.store.stat(&place.out).unwrap(), place.staged()), (None, 0));

    place.publish(&[("part-0", b"old")]);
    let upload = place.stage(&[("part-0", b"new"), ("part-1", b"new")], true);
    // A cancelled job drops its output in async code.
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { drop(upload) });
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-0"]);
    assert_eq!((place.read("part-0"), place.staged()), (b"old".to_vec(), 0));
}

fn a_failed_file_must_be_added_again(place: &Place) {
    let unreadable = tempfile::tempdir().unwrap();
    let upload = place.stage(&[], false);
    failure(upload.add("part-0", unreadable.path()));
    assert!(failure(upload.commit(true)).to_string().contains("part-0 was not uploaded"));
    assert_eq!((place.store.stat(&place.out).unwrap(), place.staged()), (None, 0));

    let upload = place.stage(&[("part-0", b"first")], false);
    failure(upload.add("part-0", unreadable.path()));
    add(&*upload, "part-0", b"last").unwrap();
    upload.commit(true).unwrap();
    assert_eq!((place.read("part-0"), place.staged()), (b"last".to_vec(), 0));
}

fn only_one_racer_wins(place: &Place) {
    let names = ["a", "b", "c", "d"];
    let uploads = names.map(|name| place.stage(&[("shared", name.as_bytes()), (name, b"")], false));
    let start = &Barrier::new(names.len());
    let results = thread::scope(|scope| {
        let race = |upload: Box<dyn Upload>| {
            scope.spawn(move || {
                start.wait();
                upload.commit(true).map_err(|error| error.kind())
            })
        };
        uploads.map(race).map(|racer| racer.join().unwrap())
    });
    // The second kind stands for the winner's lock.
    let has_lost = |result: &&_| matches!(result, Err(ErrorKind::AlreadyExists | ErrorKind::WouldBlock));
    assert_eq!(results.iter().filter(has_lost).count(), 3);
    let winner = names[results.iter().position(Result::is_ok).unwrap()];
    assert_eq!(place.names(&place.out), ["_SUCCESS", winner, "shared"]);
    assert_eq!((place.read("shared"), place.staged()), (winner.into(), 0));
}

fn files_and_folders_come_and_go(place: &Place) {
    let local = tempfile::NamedTempFile::new().unwrap();
    for content in [noise(9 << 20, 1), Vec::new()] {
        std::fs::write(&local, &content).unwrap();
        place.store.put(&place.path("sub/file"), local.path()).unwrap();
        assert!(place.read("sub/file") == content);
    }
    place.store.make_folder(&place.path("empty")).unwrap();
    assert!(place.store.stat(&place.path("empty")).unwrap().unwrap().is_dir);
    assert_eq!(place.names(&place.out), ["empty", "sub"]);
    assert_eq!(place.names(&place.path("sub")), ["file"]);

    let neighbour = format!("{}-2", place.out);
    place.store.put(&neighbour, local.path()).unwrap();
    place.store.remove(&place.out).unwrap();
    assert_eq!((place.names(&place.folder), place.staged()), (vec!["out-2".to_owned()], 0));
    place.store.remove(&neighbour).unwrap();
    assert_eq!(place.store.stat(&neighbour).unwrap(), None);
}

fn unsafe_outputs_are_refused(place: &Place) {
    let late = place.stage(&[("late", b"")], false);
    place.publish(&[("part-0", b"old")]);
    assert_eq!(failure(late.commit(true)).kind(), ErrorKind::AlreadyExists);
    assert_eq!(failure(place.store.begin(&place.out, false)).kind(), ErrorKind::AlreadyExists);
    assert_eq!(failure(place.store.begin(&place.path("part-0"), true)).kind(), ErrorKind::NotADirectory);
    for root in ["/", "", "//", "/.", "/a/.."] {
        assert!(failure(place.store.begin(root, true)).to_string().contains("root of a store"));
    }
    let upload = place.stage(&[], true);
    for name in ["../sibling", "/absolute", "", "_SUCCESS"] {
        assert_eq!(failure(add(&*upload, name, b"")).kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-0"]);
}

fn a_store_that_goes_silent_is_an_error(place: &Place) {
    let input = format!("{}/in", place.folder);
    let upload = place.store.begin(&input, false).unwrap();
    add(&*upload, "file", &noise(1 << 20, 1)).unwrap();
    upload.commit(false).unwrap();

    let silent = Arc::new(AtomicBool::new(false));
    let is_silent = silent.clone();
    let store = place.through_relay(move |_| is_silent.load(Ordering::SeqCst));
    let mut reader = open(&*store, &format!("{input}/file"), 0..1).unwrap();
    let upload = store.begin(&place.out, false).unwrap();
    add(&*upload, "part-0", b"new").unwrap();
    silent.store(true, Ordering::SeqCst);

    let errors = thread::scope(|scope| {
        let calls = [
            scope.spawn(|| failure(reader.read_to_end(&mut Vec::new()))),
            scope.spawn(|| failure(store.list(&input))),
            scope.spawn(|| failure(upload.commit(true))),
        ];
        calls.map(|call| call.join().unwrap())
    });
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::TimedOut, "{error}");
        assert!(error.to_string().contains(&place.folder), "{error}");
    }
    assert_eq!(place.store.stat(&place.out).unwrap(), None);
}

#[test]
#[ignore = "needs tests/services"]
fn s3_undoes_a_new_output_that_fails_half_way() {
    let place = Place::new(Kind::S3);
    let fail_at = |method: &'static str, target: &'static str| {
        let store =
            place.through_relay(move |request| request.starts_with(method) && request.contains(target));
        let upload = store.begin(&place.out, true).unwrap();
        add(&*upload, "part-0", b"new").unwrap();
        add(&*upload, "part-1", b"new").unwrap();
        assert_eq!(failure(upload.commit(true)).kind(), ErrorKind::TimedOut);
        assert_eq!(place.staged(), 0);
        place.names(&place.out)
    };
    assert_eq!(fail_at("POST", "part-1?uploadId"), [""; 0]);
    assert_eq!(fail_at("PUT", "_SUCCESS"), [""; 0]);
}

#[test]
#[ignore = "needs tests/services"]
fn s3_leaves_another_jobs_lock_alone() {
    let place = Place::new(Kind::S3);
    place.publish(&[("part-0", b"old")]);
    let upload = place.stage(&[("part-0", b"new")], true);
    place.curl("PUT", &place.path("_COMMITTING"));
    let error = failure(upload.commit(true));
    assert!(error.to_string().contains("delete _COMMITTING"), "{error}");
    assert_eq!(place.names(&place.out), ["_COMMITTING", "_SUCCESS", "part-0"]);
    assert_eq!(place.read("part-0"), b"old");
}

#[test]
#[ignore = "needs tests/services"]
fn s3_folder_markers_are_not_files() {
    let place = Place::new(Kind::S3);
    place.curl("PUT", &place.path(""));
    place.curl("PUT", &place.path("sub/"));
    assert!(place.store.stat(&place.out).unwrap().unwrap().is_dir);
    assert_eq!(place.names(&place.out), ["sub"]);
    place.publish(&[("sub/new", b"new")]);
    assert_eq!(place.names(&place.path("sub")), ["new"]);
    place.curl("PUT", &place.path("old/"));
    place.publish(&[("part-0", b"new")]);
    assert!(!place.names(&place.out).contains(&"old".to_owned()));
}

#[test]
#[ignore = "needs tests/services"]
fn hdfs_keeps_an_overwritten_output_private() {
    let place = Place::new(Kind::Hdfs);
    let fs = |args: &[&str]| {
        let hadoop = format!("{}/hadoop", variable("STREAMRUN_TEST_HADOOP_BIN"));
        let output = Command::new(hadoop).arg("fs").args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    place.publish(&[("part-0", b"old")]);
    fs(&["-chmod", "750", &place.out]);
    fs(&["-chgrp", "auditors", &place.out]);
    // This ends with a block, where the last flush is due.
    let upload = place.stage(&[("part-0", &noise(6 << 20, 1))], true);
    assert_eq!(fs(&["-stat", "%a", &format!("{}/.streamrun-*", place.folder)]), "700\n");
    upload.commit(true).unwrap();
    assert_eq!(fs(&["-stat", "%a %g", &place.out]), "750 auditors\n");
    assert!(place.read("part-0") == noise(6 << 20, 1));
}

#[test]
#[ignore = "needs tests/services"]
fn hdfs_asks_its_name_node_for_each_file_and_not_for_each_piece() {
    let place = Place::new(Kind::Hdfs);
    place.publish(&[("big", &vec![b'x'; 33 << 20])]);
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let (root, _) = place.relay(move |sent| {
        counted.fetch_add(sent.matches("/out/big").count(), Ordering::SeqCst);
        false
    });
    // With the usual timeouts, since a retry would change the count.
    let store = connect_with(&root, &[]).unwrap();
    let listed = place.store.stat(&place.path("big")).unwrap().unwrap();
    let mut reader = store.open_listed(&place.path("big"), &listed, 0..listed.length).unwrap();
    assert_eq!(std::io::copy(&mut reader, &mut std::io::sink()).unwrap(), 33 << 20);
    assert_eq!(calls.load(Ordering::SeqCst), 4);
}

#[test]
#[ignore = "needs tests/services"]
fn s3_names_a_wrong_key_or_bucket() {
    let root = variable("STREAMRUN_TEST_S3");
    let keys = [("fs.s3a.access.key", &*variable("AWS_ACCESS_KEY_ID")), ("fs.s3a.secret.key", "hunter2")];
    let error = failure(connect_with(&root, &keys).unwrap().list("/"));
    assert!(error.to_string().contains("SignatureDoesNotMatch"), "{error}");
    let error = failure(connect_with("s3a://no-such-bucket", &[]).unwrap().stat("/in"));
    assert!(error.to_string().contains("NoSuchBucket"), "{error}");
}

#[test]
#[ignore = "needs tests/services"]
fn hdfs_finds_its_name_node_in_the_site_files_and_agrees_with_hadoop() {
    let mut place = Place::new(Kind::Hdfs);
    place.store = connect_with("hdfs://", &[]).unwrap();
    place.publish(&[("part-0", b"a\t1\n")]);
    let hadoop = format!("{}/hadoop", variable("STREAMRUN_TEST_HADOOP_BIN"));
    let output = Command::new(hadoop).args(["fs", "-cat", &place.path("part-0")]).output().unwrap();
    assert_eq!(output.stdout, b"a\t1\n", "{output:?}");
}

#[test]
#[cfg(feature = "s3")]
fn s3_errors_hold_no_secret() {
    use std::io::Write;

    let server = place::serve(|mut client| {
        let body =
            "<Error><Code>ExpiredToken</Code><Message>Too old.</Message><Token-0>hunter2</Token-0></Error>";
        let _request = client.read(&mut [0; 4096])?;
        write!(client, "HTTP/1.1 400 Bad Request\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    });
    let list = |endpoint: &str| {
        let keys =
            ["fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.session.token"].map(|name| (name, "hunter2"));
        let properties = [&keys[..], &[("fs.s3a.endpoint", endpoint)]].concat();
        failure(connect_with("s3://bucket", &properties).and_then(|store| store.list("/in")))
    };
    let errors = [
        (list(&format!("http://{server}")), "ExpiredToken: Too old."),
        (list(&format!("http://me:hunter2@{server}")), "with no login"),
        (failure(connect_with("s3a://me:hunter2@bucket", &[])), "with no login"),
    ];
    for (error, expected) in errors {
        let text = format!("{error} {error:?}");
        assert!(text.contains(expected) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
#[cfg(not(feature = "s3"))]
fn a_build_without_s3_says_so() {
    assert!(failure(connect_with("s3://bucket", &[])).to_string().contains("without the cargo feature `s3`"));
}
