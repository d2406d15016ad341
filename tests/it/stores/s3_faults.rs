//! Jobs on an S3 that misbehaves, and jobs that are killed there.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::place::{Kind, Place, noise, variable};
use super::proxy::{Fate, Request, proxy};
use crate::clusters::start;
use crate::support::{Sandbox, wait_until};

const OLD: [(&str, &[u8]); 3] =
    [("part-00000", b"old\n"), ("part-00001", b"old\n"), ("part-00002", b"old\n")];

/// A place, and a job that writes two parts there and notes that its mapper has run.
fn job() -> (Place, Sandbox, String) {
    let (place, sandbox) = (Place::new(Kind::S3), Sandbox::new());
    sandbox.write("in", "a\nb\nc\n").script("map", "touch mapped; cat");
    let line =
        format!("streamrun -input in -mapper ./map -reducer cat -numReduceTasks 2 -output {}", place.url());
    (place, sandbox, line)
}

#[track_caller]
fn assert_published(place: &Place) {
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_eq!([place.read("part-00000"), place.read("part-00001")], [&b"a\t\nc\t\n"[..], b"b\t\n"]);
    assert_eq!((place.names(&place.folder), place.staged()), (vec!["out".to_owned()], 0));
}

/// A proxy that gives this fate to all the requests that `picks` picks.
fn always(picks: fn(&Request) -> bool, fate: fn() -> Fate) -> String {
    proxy(move |request| if picks(request) { fate() } else { Fate::Pass })
}

/// The same, but only to the first of them.
fn once(picks: fn(&Request) -> bool, fate: fn() -> Fate) -> (String, Arc<AtomicBool>) {
    let has_struck = Arc::new(AtomicBool::new(false));
    let seen = has_struck.clone();
    (
        proxy(move |request| if picks(request) && !seen.swap(true, SeqCst) { fate() } else { Fate::Pass }),
        has_struck,
    )
}

fn sends_a_piece(request: &Request) -> bool {
    request.is("PUT", "part-00001?partNumber")
}

fn completes_a_part(request: &Request) -> bool {
    request.is("POST", "part-00001?uploadId")
}

#[test]
#[ignore = "needs tests/services"]
fn an_outage_is_waited_out_with_a_message() {
    for fate in [|| Fate::Cut, || Fate::Refuse(503, "SlowDown")] {
        let (place, sandbox, line) = job();
        let log = sandbox.write("log", "").path("log");
        let has_begun = AtomicBool::new(false);
        // It lasts until the job has said that it waits.
        let through = proxy(move |request| {
            let is_down = has_begun.fetch_or(sends_a_piece(request), SeqCst) || sends_a_piece(request);
            let has_warned = std::fs::read_to_string(&log).unwrap().contains("trying again for up to");
            if is_down && !has_warned { fate() } else { Fate::Pass }
        });
        sandbox.sh(&format!("{line} {through} 2> log")).succeeds();
        assert_eq!(place.read("part-00001"), b"b\t\n");
        assert!(sandbox.read("log").contains("warning: s3://"), "{}", sandbox.read("log"));
    }
}

#[test]
#[ignore = "needs tests/services"]
fn patience_has_an_end() {
    let (place, sandbox, line) = job();
    let through = always(sends_a_piece, || Fate::Refuse(503, "SlowDown"));
    let ran = sandbox.sh(&format!("{line} {through} -D streamrun.store.patience=1s"));
    ran.fails(&["SlowDown", "gave up after", "streamrun.store.patience"]);
    assert_eq!(place.store.stat(&place.path("_SUCCESS")).unwrap(), None);
}

#[test]
#[ignore = "needs tests/services"]
fn a_single_fault_at_any_step_is_survived() {
    let faults = [
        once(sends_a_piece, || Fate::Refuse(400, "RequestTimeout")),
        once(sends_a_piece, || Fate::LoseAnswer),
        once(completes_a_part, || Fate::LoseAnswer),
        once(completes_a_part, || Fate::Refuse(200, "InternalError")),
        once(|request| request.is("PUT", "_COMMITTING"), || Fate::LoseAnswer),
        once(|request| request.is("DELETE", "_COMMITTING"), || Fate::Cut),
    ];
    for (through, has_struck) in faults {
        let (place, sandbox, line) = job();
        place.publish(&OLD);
        sandbox.sh(&format!("{line} -overwrite {through}")).succeeds();
        assert!(has_struck.load(SeqCst));
        assert_published(&place);
    }
}

#[test]
#[ignore = "needs tests/services"]
fn a_slow_link_is_not_a_silent_one() {
    let (place, sandbox) = (Place::new(Kind::S3), Sandbox::new());
    let text: Vec<u8> = noise(8_000_000, 1).iter().map(|byte| b"abcdefg\n"[usize::from(byte % 8)]).collect();
    place.store.put(&format!("{}/in", place.folder), &sandbox.write("in", text).path("in")).unwrap();
    // One piece takes longer than the timeout, both ways. A second try would not get through.
    let tries = Mutex::new(std::collections::HashSet::new());
    let through = proxy(move |request| match () {
        () if request.is("PUT", "part-00000?") => {
            match tries.lock().unwrap().insert(request.target.clone()) {
                true => Fate::Trickle(Duration::from_millis(60)),
                false => Fate::Refuse(403, "AccessDenied"),
            }
        }
        () if request.headers.contains("range: bytes=0-4") => Fate::Trickle(Duration::from_millis(110)),
        () => Fate::Pass,
    });
    let flags = "-D fs.s3a.connection.timeout=6s -mapper cat -reducer NONE -outputformat lines";
    let input = format!("{}{}/in", place.root, place.folder);
    sandbox.sh(&format!("streamrun -input {input} -output {} {flags} {through}", place.url())).succeeds();
    assert!(place.read("part-00000").trim_ascii_end() == sandbox.read("in").trim_end().as_bytes());
}

#[test]
#[ignore = "needs tests/services"]
fn what_would_stop_the_commit_is_found_before_the_work() {
    let denied = || Fate::Refuse(403, "AccessDenied");
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let no_put = always(|request| request.method == "PUT", denied);
    sandbox.sh(&format!("{line} -overwrite {no_put}")).fails(&["cannot write here", "AccessDenied"]);
    let no_delete =
        always(|request| request.method == "DELETE" && !request.target.contains("uploadId"), denied);
    sandbox.sh(&format!("{line} -overwrite {no_delete}")).fails(&["cannot delete here"]);
    place.curl("PUT", &place.path("_COMMITTING"));
    for flags in ["", "-overwrite", "-overwrite -dryRun"] {
        sandbox.sh(&format!("{line} {flags}")).fails(&["delete _COMMITTING"]);
    }
    assert!(!sandbox.path("mapped").exists());
    assert_eq!((place.read("part-00000"), place.staged()), (b"old\n".into(), 0));
}

#[test]
#[ignore = "needs tests/services"]
fn a_store_may_lack_bulk_delete_and_conditional_put() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let through = always(
        |request| request.is("POST", "?delete") || request.headers.contains("if-none-match"),
        || Fate::Refuse(501, "NotImplemented"),
    );
    sandbox.sh(&format!("{line} -overwrite {through}")).succeeds().says(&["no conditional put"]);
    assert_published(&place);
}

#[test]
#[ignore = "needs tests/services"]
fn an_overwrite_that_stops_half_way_is_refused_as_input_and_finished_later() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let through = always(completes_a_part, || Fate::Refuse(403, "AccessDenied"));
    sandbox.sh(&format!("{line} -overwrite {through}")).fails(&["the new files are safe in the store"]);
    assert_eq!([place.read("part-00000"), place.read("part-00001")], [&b"a\t\nc\t\n"[..], b"old\n"]);
    for input in ["", "/part-*", "/part-00001"] {
        sandbox
            .sh(&format!("streamrun -mapper cat -input '{}{input}'", place.url()))
            .fails(&["holds _COMMITTING"]);
    }

    // A neighbour's sweep must leave the rest of it alone.
    sandbox.sh(&format!("{line}-2")).succeeds();
    place.store.remove(&format!("{}-2", place.out)).unwrap();
    sandbox.sh(&format!("rm mapped; {line}")).fails(&["finished publishing", "already exists"]);
    assert!(!sandbox.path("mapped").exists());
    assert_published(&place);
}

#[test]
#[ignore = "needs tests/services"]
fn resume_goes_on_after_a_kill_in_mid_commit() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let (through, has_struck) = once(completes_a_part, || Fate::Hang);
    sandbox.script("map", "echo engine $PPID >&2; cat");
    let mut killed = start(&sandbox, &format!("{line} -resume {through} -overwrite 2> ../log"));
    wait_until("the commit is under way", || has_struck.load(SeqCst));
    killed.kill().unwrap();
    killed.wait().unwrap();
    wait_until("the engine has gone", || {
        sandbox.sh("kill -0 $(sed -n 's/^engine //p' ../log)").code != Some(0)
    });
    let again = sandbox.sh(&format!("{line} -resume {through}")).succeeds().says(&["finished publishing"]);
    assert!(!again.stderr.contains("engine "), "{}", again.stderr);
    assert_published(&place);
}

#[test]
#[ignore = "needs tests/services"]
fn an_upload_that_was_aborted_is_noticed_while_the_old_output_is_whole() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let (bucket, upload) = (Place::new(Kind::S3), Mutex::new(None));
    let through = proxy(move |request| {
        if sends_a_piece(request) {
            let path = &request.target[1..].split_once('/').unwrap().1;
            *upload.lock().unwrap() = Some(format!("/{}", path.replace("partNumber=1&", "")));
        } else if request.is("PUT", "_COMMITTING") {
            bucket.curl("DELETE", &upload.lock().unwrap().take().unwrap());
        }
        Fate::Pass
    });
    sandbox.sh(&format!("{line} -overwrite {through}")).fails(&["part-00001 was aborted"]);
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
    assert_eq!((place.read("part-00000"), place.staged()), (b"old\n".into(), 0));
}

#[test]
#[ignore = "needs tests/services"]
fn rights_inside_the_folders_are_enough() {
    let (place, sandbox, line) = job();
    let inside = format!("{}/", &place.out[1..]);
    let through = proxy(move |request| match request.target.replace("%2F", "/").contains(&inside) {
        true => Fate::Pass,
        false => Fate::Refuse(403, "AccessDenied"),
    });
    sandbox.sh(&format!("{line} {through}")).succeeds();
    assert_published(&place);
    sandbox.sh(&format!("streamrun -mapper cat -input {} {through}", place.url())).prints("a\t\nb\t\nc\t\n");
}

#[test]
#[ignore = "needs tests/services"]
fn the_region_that_the_store_names_is_used() {
    let (place, sandbox, line) = job();
    let through =
        always(|request| !request.headers.contains("/eu-north-1/s3/"), || Fate::Redirect("eu-north-1"));
    sandbox.sh(&format!("{line} {through}")).succeeds();
    assert_published(&place);
}

#[test]
#[ignore = "needs tests/services"]
fn keys_that_cannot_be_renewed_are_explained() {
    let (_place, sandbox, line) = job();
    let through = always(|_| true, || Fate::Refuse(400, "ExpiredToken"));
    sandbox.sh(&format!("{line} {through}")).fails(&["ExpiredToken"]);
    let ran = sandbox.sh(&format!("AWS_CREDENTIAL_EXPIRATION=2100-01-01T00:00:00+00:00 {line}"));
    ran.succeeds().says(&["expire at 2100-01-01"]);
}

#[test]
#[ignore = "needs tests/services"]
fn temporary_keys_are_renewed() {
    let (id, secret) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"));
    let process = "[default]\ncredential_process = ./keys\n".to_owned();
    let stored =
        |id: &str| format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    // The first keys have a wrong id. They either run out by the clock, or the store says so.
    for (config, expiry, most_refusals) in
        [(process.clone(), 2000, 0), (process, 2100, 1), (stored("stale"), 0, 1)]
    {
        let (place, sandbox, line) = job();
        let json = |id: &str, year| {
            format!(
                r#"{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "{secret}", "Expiration": "{year}-01-01T00:00:00Z"}}"#
            )
        };
        sandbox.write("config", config).write("now", json("stale", expiry)).write("next", json(&id, 2100));
        sandbox.script("keys", "cat now; cp next now");
        let (refusals, file, fresh) = (AtomicUsize::new(0), sandbox.path("config"), stored(&id));
        let through = proxy(move |request| match request.headers.contains("credential=stale/") {
            false => Fate::Pass,
            true if refusals.fetch_add(1, SeqCst) >= most_refusals => Fate::Refuse(418, "StillStale"),
            true => {
                std::fs::write(&file, &fresh).unwrap();
                Fate::Refuse(400, "ExpiredToken")
            }
        });
        let variables = "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_CONFIG_FILE=config AWS_SHARED_CREDENTIALS_FILE=none";
        sandbox.sh(&format!("{variables} {line} {through}")).succeeds();
        assert_published(&place);
    }
}

#[test]
#[ignore = "needs tests/services"]
fn an_included_site_file_counts() {
    let (_place, sandbox, line) = job();
    let include = "<xi:include xmlns:xi='http://www.w3.org/2001/XInclude' href='more.xml'/>";
    sandbox.write("conf/core-site.xml", format!("<configuration>{include}</configuration>"));
    sandbox.write("conf/more.xml", "<property name='fs.s3a.encryption.algorithm' value='SSE-KMS'/>");
    let through = always(
        |request| request.headers.contains("server-side-encryption: aws:kms"),
        || Fate::Refuse(400, "NoKms"),
    );
    sandbox.sh(&format!("HADOOP_CONF_DIR=conf {line} {through}")).fails(&["NoKms"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_job_whose_lock_was_taken_changes_nothing() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let (bucket, lock) = (Place::new(Kind::S3), place.path("_COMMITTING"));
    let through = proxy(move |request| {
        if request.is("GET", "part-00001?") {
            bucket.curl("DELETE", &lock);
        }
        Fate::Pass
    });
    sandbox.sh(&format!("{line} -overwrite {through}")).fails(&["was taken from this job"]);
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
    assert_eq!((place.read("part-00000"), place.staged()), (b"old\n".into(), 0));
}

#[test]
#[ignore = "needs tests/services"]
fn a_glob_that_was_listed_in_mid_commit_is_refused_after_the_commit_too() {
    let (place, sandbox, _) = job();
    place.publish(&OLD);
    let (bucket, lock) = (Place::new(Kind::S3), place.path("_COMMITTING"));
    place.curl("PUT", &lock);
    let through = proxy(move |request| {
        if request.is("GET", "_COMMITTING") {
            bucket.curl("DELETE", &lock);
        }
        Fate::Pass
    });
    sandbox
        .sh(&format!("streamrun -mapper cat -input '{}/part-*' {through}", place.url()))
        .fails(&["holds _COMMITTING"]);

    // The lock goes between two listings of one folder.
    place.curl("PUT", &place.path("_COMMITTING"));
    let (bucket, lock, listings) = (Place::new(Kind::S3), place.path("_COMMITTING"), AtomicUsize::new(0));
    let through = proxy(move |request| {
        if request.is("GET", "delimiter=") && listings.fetch_add(1, SeqCst) == 1 {
            bucket.curl("DELETE", &lock);
        }
        Fate::Pass
    });
    sandbox
        .sh(&format!("streamrun -mapper cat -input '{}/{{*0,*1}}' {through}", place.url()))
        .fails(&["holds _COMMITTING"]);
}

#[test]
#[ignore = "needs tests/services"]
fn a_completion_that_changed_nothing_is_no_success() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let done =
        || Fate::Answer("<CompleteMultipartUploadResult><ETag>x</ETag></CompleteMultipartUploadResult>");
    sandbox
        .sh(&format!("{line} -overwrite {}", always(completes_a_part, done)))
        .fails(&["part-00001: another has", "delete _COMMITTING"]);
    assert_eq!(place.store.stat(&place.path("_SUCCESS")).unwrap(), None);
}

#[test]
#[ignore = "needs tests/services"]
fn only_one_job_finishes_a_dead_commit() {
    let (place, sandbox, line) = job();
    place.publish(&OLD);
    let denied = || Fate::Refuse(403, "AccessDenied");
    sandbox
        .sh(&format!("{line} -overwrite {}", always(completes_a_part, denied)))
        .fails(&["safe in the store"]);
    let (waiting, go) = (sandbox.path("waiting"), sandbox.path("go"));
    let through = proxy(move |request| {
        if request.is("PUT", "_COMMITTING") {
            std::fs::write(&waiting, "").unwrap();
            wait_until("the other job has ended", || go.exists());
        }
        if request.is("PUT", "_SUCCESS") { denied() } else { Fate::Pass }
    });
    let late = start(&sandbox, &format!("{line} {through}"));
    wait_until("it has read the lock", || sandbox.path("waiting").exists());
    sandbox.sh(&line).fails(&["finished publishing"]);
    sandbox.write("go", "");
    let said = String::from_utf8(late.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("another job is publishing"), "{said}");
    assert_published(&place);
}

#[test]
fn a_folder_with_nothing_but_a_lock_is_no_empty_input() {
    Sandbox::new()
        .write("in/_COMMITTING", "")
        .sh("streamrun -mapper cat -input in")
        .fails(&["holds _COMMITTING"]);
}
