//! Jobs whose input and output are on S3 or HDFS.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use streamrun::internals::storage::{Paths, Stores};

use super::{DOCUMENT_JOBS, EXAMPLES, UNPACK_GCIDE, WORD_COUNT, start};
use crate::stores::on_both_stores;
use crate::stores::place::{Kind, Place, variable};
use crate::stores::proxy::{Fate, proxy};
use crate::support::{Sandbox, wait_until};

on_both_stores! {
    the_document_jobs_run,
    gcide_is_counted,
    a_thousand_files_and_more_are_all_read,
    only_a_job_that_succeeds_changes_the_output,
    an_input_that_is_replaced_fails_the_job,
    a_store_that_stops_answering_leaves_no_marker,
    a_later_job_removes_what_a_killed_one_left,
    tasks_send_side_files_and_cut_parts_too,
    resume_skips_what_is_done,
    no_output_passes_through_slurms_submitter,
}

/// Copies a local folder into the test's own, and returns its URL.
pub fn upload(place: &Place, folder: &Path, name: &str) -> String {
    let path = format!("{}/{name}", place.folder);
    let upload = place.store.begin(&path, true).unwrap();
    let mut pending = vec![folder.to_path_buf()];
    while let Some(next) = pending.pop() {
        match fs::read_dir(&next) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => upload.add(next.strip_prefix(folder).unwrap().to_str().unwrap(), &next).unwrap(),
        }
    }
    upload.commit(false).unwrap();
    format!("{}{path}", place.root)
}

#[track_caller]
pub fn assert_same(sandbox: &Sandbox, url: &str, expected: &str) {
    let (stores, paths) = (Stores::default(), Paths::new("/".into(), "file:///").unwrap());
    let found = stores.stat(&paths.locate(url.as_bytes()).unwrap()).unwrap().unwrap();
    stores.download(&found.location, &sandbox.path("fetched")).unwrap();
    sandbox.sh(&format!("diff -r '{expected}' fetched && rm -r fetched")).succeeds();
}

fn the_document_jobs_run(place: &Place) {
    let sandbox = Sandbox::new();
    for name in DOCUMENT_JOBS {
        let example = format!("{EXAMPLES}/{name}");
        let input = upload(place, &Path::new(&example).join("input"), name);
        let output = format!("{}{}/{name}-out", place.root, place.folder);
        sandbox
            .sh(&format!("streamrun flow '{example}/flow.toml' -D input={input} -D output={output}"))
            .succeeds();
        assert_same(&sandbox, &output, &format!("{example}/expected"));
    }
}

fn gcide_is_counted(place: &Place) {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("mkdir in && cd in && {UNPACK_GCIDE}")).succeeds();
    let input = upload(place, &sandbox.path("in"), "in");
    sandbox.sh(&format!("streamrun -input in {WORD_COUNT} -output local")).succeeds();
    sandbox.sh(&format!("streamrun -input {input} {WORD_COUNT} -output {}", place.url())).succeeds();
    assert_same(&sandbox, &place.url(), "local");
}

fn a_thousand_files_and_more_are_all_read(place: &Place) {
    let sandbox = Sandbox::new();
    for number in 0..1100 {
        sandbox.write(format!("in/{number}.txt"), "word\n");
    }
    let input = upload(place, &sandbox.path("in"), "in");
    let count = "-mapper TokenCountMapper -reducer LongSumReducer";
    sandbox.sh(&format!("streamrun -input {input} {count}")).prints("word\t1100\n");
    sandbox.sh(&format!("streamrun -input '{input}/10{{8,9}}?.txt' {count}")).prints("word\t20\n");
}

fn only_a_job_that_succeeds_changes_the_output(place: &Place) {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nb\nc\n").script("tools/upper", "tr a-z A-Z");
    sandbox.script("second-fails", r#"cat; [ "$mapreduce_task_partition" = 0 ]"#);
    let tools = upload(place, &sandbox.path("tools"), "tools");
    let job = format!("streamrun -input in -workers 1 -numReduceTasks 2 -output {}", place.url());
    let failing = format!("{job} -mapper cat -reducer ./second-fails -overwrite");
    sandbox.sh(&failing).fails(&["exit status 1"]);
    assert_eq!((place.store.stat(&place.out).unwrap(), place.staged()), (None, 0));

    sandbox.sh(&format!("{job} -mapper cat")).succeeds();
    sandbox.sh(&format!("{job} -mapper cat")).fails(&["already exists"]);
    sandbox.sh(&failing).fails(&["exit status 1"]);
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_eq!((place.read("part-00000"), place.staged()), (b"a\t\nc\t\n".into(), 0));

    let shipped = format!("-files {tools}/upper -mapper upper");
    sandbox.sh(&format!("streamrun -input in {shipped} -output {} -overwrite", place.url())).succeeds();
    assert_eq!(place.names(&place.out), ["_SUCCESS", "part-00000"]);
    assert_eq!(place.read("part-00000"), b"A\t\nB\t\nC\t\n");
}

fn an_input_that_is_replaced_fails_the_job(place: &Place) {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "1\n").write("in/b", "2\n");
    sandbox.script("pause", "cat; touch paused; until [ -e go ]; do sleep 0.1; done");
    let input = upload(place, &sandbox.path("in"), "in");
    let job = start(&sandbox, &format!("streamrun -input {input} -workers 1 -mapper ./pause -output out"));
    wait_until("the first mapper runs", || sandbox.path("paused").exists());
    upload(place, &sandbox.write("in/b", "3\n").path("in"), "in");
    sandbox.write("go", "");
    let said = String::from_utf8(job.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("/in/b") && said.contains("changed") && !sandbox.path("out").exists(), "{said}");
}

fn a_store_that_stops_answering_leaves_no_marker(place: &Place) {
    let sandbox = Sandbox::new();
    let mark = sandbox.write("in", "a\n").path("reducing");
    let (root, properties) = place.relay(move |_| mark.exists());
    let flags = String::from_iter(properties.iter().map(|(name, value)| format!(" -D {name}={value}")));
    let stages = "-mapper cat -reducer \"sh -c 'touch reducing; cat'\"";
    let ran = sandbox.sh(&format!("streamrun -input in {stages} -output {root}{}{flags}", place.out));
    ran.fails(&["cannot write the output", &place.out]);
    assert_eq!(place.store.stat(&place.path("_SUCCESS")).unwrap(), None);
}

fn a_later_job_removes_what_a_killed_one_left(place: &Place) {
    let sandbox = Sandbox::new();
    let stall =
        r#"cat; [ "$mapreduce_task_partition" = 0 ] || { echo $PPID > pid; mv pid engine; sleep 600; }"#;
    sandbox.write("in", "a\nb\n").script("stall", stall);
    let job = format!("streamrun -input in -mapper cat -workers 1 -numReduceTasks 2 -output {}", place.url());
    let mut killed = start(&sandbox, &format!("{job} -reducer ./stall"));
    wait_until("the first part is sent", || sandbox.path("engine").exists());
    sandbox.sh(&format!("{job}-2")).succeeds();
    assert_eq!(place.staged(), 1, "a running job's draft must stay");

    killed.kill().unwrap();
    killed.wait().unwrap();
    wait_until("the engine has gone", || sandbox.sh("kill -0 $(cat engine)").code != Some(0));
    assert_eq!(place.staged(), 1);
    sandbox.sh(&job).succeeds();
    assert_eq!((place.names(&place.folder), place.staged()), (vec!["out".into(), "out-2".into()], 0));
}

fn tasks_send_side_files_and_cut_parts_too(place: &Place) {
    let sandbox = Sandbox::new();
    sandbox.sh("seq 20000 > in").succeeds();
    sandbox.script(
        "side",
        r#"cd "$mapreduce_task_output_dir"; mkdir -p sub; echo same > sub/note; touch _SUCCESS; cat"#,
    );
    for flags in [
        "-splitSize 30K -mapper ./side -reducer ./side -numReduceTasks 2",
        "-workers 3 -parallel -mapper cat -reducer cat",
        "-mapper 'cut -c1' -reducer NONE -outputByKey",
    ] {
        sandbox.sh(&format!("streamrun -input in {flags} -overwrite -output local")).succeeds();
        sandbox.sh(&format!("streamrun -input in {flags} -overwrite -output {}", place.url())).succeeds();
        assert_same(&sandbox, &place.url(), "local");
        assert_eq!(place.staged(), 0);
    }
}

fn resume_skips_what_is_done(place: &Place) {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "1\n").write("in/b", "2\n").script("map", "echo mapped >&2; cat");
    let input = upload(place, &sandbox.path("in"), "in");
    let job = format!("streamrun -resume -input {input} -mapper ./map -reducer cat -output {}", place.url());
    let mappers_run = || sandbox.sh(&job).succeeds().stderr.matches("mapped\n").count();
    assert_eq!([mappers_run(), mappers_run()], [2, 0]);
    let changed = sandbox.write("in/b", "3\n").path("in/b");
    place.store.put(&format!("{}/in/b", place.folder), &changed).unwrap();
    assert_eq!((mappers_run(), place.read("part-00000")), (1, b"1\t\n3\t\n".into()));
    place.store.remove(&place.out).unwrap();
    assert_eq!((mappers_run(), place.read("part-00000")), (0, b"1\t\n3\t\n".into()));
}

#[test]
#[ignore = "needs tests/services"]
fn a_file_that_is_open_on_hdfs_is_refused() {
    let (place, sandbox) = (Place::new(Kind::Hdfs), Sandbox::new());
    let mut writer = Command::new(format!("{}/hadoop", variable("STREAMRUN_TEST_HADOOP_BIN")))
        .args(["fs", "-D", "dfs.blocksize=1048576", "-put", "-d", "-", &place.path("open")])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let records = String::from_iter((0..90_000).map(|number| format!("record-{number:010}\n")));
    writer.stdin.as_ref().unwrap().write_all(records.as_bytes()).unwrap();
    let length = || place.store.stat(&place.path("open")).unwrap().map_or(0, |file| file.length);
    wait_until("its first block is done", || length() >= 1 << 20);
    let job = format!("streamrun -input {} -mapper 'wc -l'", place.url());
    sandbox.sh(&job).fails(&["/out/open is still open for writing"]);
    assert!(writer.wait().unwrap().success());
    sandbox.sh(&job).prints("90000\t\n");
}

#[test]
#[ignore = "needs tests/services"]
fn an_old_output_that_a_killed_job_had_set_aside_on_hdfs_comes_back_unless_it_was_replaced() {
    for was_replaced in [false, true] {
        let (place, sandbox) = (Place::new(Kind::Hdfs), Sandbox::new());
        sandbox.write("in", "new\n").write("old", "old\n").script("die", "kill -9 $PPID");
        let job = format!("streamrun -input in -output {} -mapper", place.url());
        assert_ne!(sandbox.sh(&format!("{job} ./die")).code, Some(0));
        let [draft] = &place.names(&place.folder)[..] else { panic!("no draft") };
        let draft = format!("{}/{draft}", place.folder);
        place.store.put(&format!("{draft}/old/out/part-00000"), &sandbox.path("old")).unwrap();
        if was_replaced {
            place.store.remove(&format!("{draft}/output")).unwrap();
            sandbox.sh(&format!("{job} cat")).succeeds();
        } else {
            sandbox.sh(&format!("{job} cat")).fails(&["already exists"]);
        }
        let expected = if was_replaced { "new\t\n" } else { "old\n" };
        assert_eq!((place.read("part-00000"), place.staged()), (expected.into(), 0));
    }
}

/// A job on Slurm whose two reducers print this many lines of 100 bytes each.
fn slurm_job(sandbox: &Sandbox, place: &Place, lines: usize) -> String {
    variable("SLURM_CONF");
    sandbox.write("in", "a\nb\n").script("print", &format!("cat > /dev/null; seq -f %098.0f {lines}"));
    let stages = "-mapper cat -reducer ./print -numReduceTasks 2";
    format!("streamrun -runner slurm -input in {stages} -overwrite -output {}", place.url())
}

/// How many bytes the submitter reads and writes. A shell's totals include those of its children, and Slurm's
/// elements are not among them.
fn bytes_moved(sandbox: &Sandbox, job: &str) -> u64 {
    let totals = sandbox.sh(&format!("{job} 2> log && cat /proc/$$/io")).succeeds().stdout;
    totals.lines().filter_map(|line| line.split_once("char: ")?.1.parse::<u64>().ok()).sum()
}

fn no_output_passes_through_slurms_submitter(place: &Place) {
    let sandbox = Sandbox::new();
    let [of_nothing, of_20_mb] =
        [1, 100_000].map(|lines| bytes_moved(&sandbox, &slurm_job(&sandbox, place, lines)));
    assert_eq!((place.read("part-00001").len(), place.staged()), (10_000_000, 0));
    // What varies is how often Slurm's commands run. One part would be 10 MB.
    assert!(of_20_mb < of_nothing + 3_000_000, "{of_nothing}, then {of_20_mb}");
}

#[test]
#[ignore = "needs tests/services"]
fn the_upload_of_an_attempt_that_slurm_lost_is_aborted() {
    let (place, sandbox) = (Place::new(Kind::S3), Sandbox::new());
    let job = slurm_job(&sandbox, &place, 1);
    sandbox.script(
        "print",
        r#"cat; echo "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" > element-$mapreduce_task_partition"#,
    );
    let (element, bucket, has_struck) =
        (sandbox.path("element-1"), Place::new(Kind::S3), AtomicBool::new(false));
    let notes = format!("?list-type=2&prefix={}%2F.streamrun-", &place.folder[1..]);
    let through = proxy(move |request| {
        if request.is("PUT", "part-00001?partNumber") && !has_struck.swap(true, SeqCst) {
            let id = request.target.split_once("uploadId=").unwrap().1;
            let note = &blake3::hash(id.as_bytes()).to_hex()[..32];
            wait_until("the upload is noted", || bucket.curl("GET", &notes).contains(note));
            let element = fs::read_to_string(&element).unwrap();
            assert!(
                Command::new("scancel")
                    .args(["--full", "--signal=KILL", element.trim()])
                    .status()
                    .unwrap()
                    .success()
            );
            return Fate::Hang;
        }
        Fate::Pass
    });
    let ran = sandbox.sh(&format!("{job} {through}")).succeeds();
    assert!(ran.stderr.contains("ended as"), "{}", ran.stderr);
    assert_eq!((place.read("part-00000"), place.read("part-00001")), (b"a\t\n".into(), b"b\t\n".into()));
    assert_eq!((place.names(&place.folder), place.staged()), (vec!["out".into()], 0));
}

#[test]
#[ignore = "needs tests/services"]
fn the_submitter_sends_for_a_node_that_cannot() {
    let (place, sandbox) = (Place::new(Kind::S3), Sandbox::new());
    let job = slurm_job(&sandbox, &place, 100_000);
    let (id, secret) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"));
    let keys = format!(r#"{{"Version": 1, "AccessKeyId": "{id}", "SecretAccessKey": "{secret}"}}"#);
    sandbox.script("keys", &format!("[ -z \"$SLURM_JOB_ID\" ] && echo '{keys}'"));
    sandbox.write("config", format!("[default]\ncredential_process = {}", sandbox.path("keys").display()));
    let variables = "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_CONFIG_FILE=$PWD/config AWS_SHARED_CREDENTIALS_FILE=none";
    assert!(bytes_moved(&sandbox, &format!("{variables} {job}")) > 20_000_000);
    assert!(sandbox.read("log").contains("for the submitting machine to send"));
    assert_eq!((place.read("part-00001").len(), place.staged()), (10_000_000, 0));
}

#[test]
fn new_temporary_keys_or_a_new_ticket_cost_no_rerun() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("map", "echo mapped >&2; cat");
    let has_run = |variables: &str| {
        let job = format!(
            "unset AWS_SESSION_TOKEN; {variables} streamrun -resume -input in -mapper ./map -output out"
        );
        sandbox.sh(&job).succeeds().stderr.contains("mapped\n")
    };
    let login = |number| format!("AWS_ACCESS_KEY_ID={number} AWS_SESSION_TOKEN={number} KRB5CCNAME={number}");
    assert_eq!([has_run(&login(1)), has_run(&login(2)), has_run("AWS_ACCESS_KEY_ID=3")], [true, false, true]);
}
