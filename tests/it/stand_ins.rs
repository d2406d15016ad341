//! Jobs run through the stand-ins.

mod scripts;
mod tools;

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use regex::Regex;

use crate::support::{Ran, Sandbox};

/// The root's name has every character that means something in a list of paths.
const ROOT: &str = "r[1],{x}#$y";

/// A sandbox with the stand-ins on its PATH, and `/in/a` on its HDFS.
struct Site(Sandbox);

impl Site {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(format!("{ROOT}/in/a"), "b 1\na 2\n").sh("streamrun shim ../bin").succeeds();
        Self(sandbox)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command("sh");
        command
            .args(["-c", line])
            .env("STREAMRUN_HDFS_ROOT", self.0.path(ROOT))
            .env("HADOOP_USER_NAME", "ann")
            .env_remove("HADOOP_CONF_DIR")
            .env_remove("HADOOP_HOME");
        command
    }

    #[track_caller]
    fn sh(&self, line: &str) -> Ran {
        let ran = Ran::of(&mut self.command(line));
        assert!(!ran.stderr.contains("{x"), "the root shows in: {}", ran.stderr);
        ran
    }

    fn stream(&self, flags: &str) -> Ran {
        self.sh(&format!("mapred streaming {flags}"))
    }
}

/// The log without its times, and with `ID` for the job's number.
fn log(ran: &Ran) -> String {
    let untimed =
        Regex::new(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} ").unwrap().replace_all(&ran.stderr, "");
    Regex::new(r"_\d+_0001").unwrap().replace_all(&untimed, "_ID").into()
}

#[test]
fn every_launcher_runs_the_job_on_hdfs() {
    let site = Site::new();
    let launchers =
        ["hadoop jar '/no/hadoop-streaming-*.jar'", "yarn jar streaming.jar", "hadoop --config c streaming"];
    for (launcher, output) in
        launchers.into_iter().zip(["out", "/user/ann/out/", "hdfs://nn:8020/user/ann/out"])
    {
        site.sh(&format!("{launcher} -input /in -output {output} -mapper cat")).prints("");
        site.sh("hadoop fs -cat 'out/part-*' && hadoop fs -rm -r out").prints("a 2\t\nb 1\t\nDeleted out\n");
    }
    assert_eq!(site.0.names(""), [ROOT]);
}

#[test]
fn the_log_is_hadoops() {
    let site = Site::new();
    site.0.script("map", r"cat; printf 'note \377\nreporter:counter:my group,seen,3\n' >&2");
    let line = "CLICOLOR_FORCE=1 mapred streaming -input /in -output out -mapper map -reducer NONE";
    assert_eq!(
        log(&site.sh(line).prints("")),
        "INFO mapreduce.Job: Running job: job_ID\n\
         INFO mapreduce.Job:  map 0% reduce 0%\n\
         note \u{fffd}\n\
         INFO mapreduce.Job:  map 100% reduce 0%\n\
         INFO mapreduce.Job: Job job_ID completed successfully\n\
         INFO mapreduce.Job: Counters: 4\n\
         \tMap-Reduce Framework\n\t\tMap input records=2\n\t\tMap output records=2\n\t\tSpilled Records=0\n\
         \tmy group\n\t\tseen=3\n\
         INFO mapreduce.Job: Output directory: hdfs:///user/ann/out\n"
    );
}

#[test]
fn a_failure_names_its_attempt_and_then_its_cause() {
    let site = Site::new();
    for (stages, expected) in [
        ("-mapper false", "attempt_ID_m_000000_0, Status : FAILED\nmapper failed with exit status 1"),
        ("-mapper cat -reducer false", "attempt_ID_r_000000_0, Status : FAILED\nreducer failed"),
        ("-mapper absent", "attempt_ID_m_000000_0, Status : FAILED\nmapper cannot start"),
        (
            "-mapper false -D mapred.map.max.attempts=2",
            "attempt_ID_m_000000_1, Status : FAILED\nmapper failed",
        ),
    ] {
        let log = log(&site.stream(&format!("-input /in -output /out {stages}")).fails(&[]));
        assert!(log.contains(&format!("INFO mapreduce.Job: Task Id : {expected}")), "{log}");
    }
    let ran = site.stream("-input /in -output /out -mapper 'awk /a/{exit(1)}' -bisect").fails(&[" /in/a"]);
    assert!(!ran.stderr.contains("STREAMRUN_HDFS_ROOT"), "{}", ran.stderr);
    assert_eq!(site.0.names(ROOT), ["in", "user"]);
}

#[test]
fn a_job_that_cannot_start_says_why_in_hdfs_terms() {
    let site = Site::new();
    site.0.write("local", "x\n").write(format!("{ROOT}/old/part-00000"), "");
    site.stream("-input /in -output /old -mapper cat").fails(&["Error launching job", "/old", "exists"]);
    site.stream("-input local -output /out -mapper cat").fails(&[
        "does not exist: local",
        "-put",
        "file:",
        "-standalone",
    ]);
    site.stream("-input /in -output /out -cacheFile local -mapper cat").fails(&["local", "No such file"]);
    site.sh("echo x | mapred streaming -output /out -mapper cat").fails(&["-input and -output are required"]);
    site.stream("-input /in -mapper cat").fails(&["-input and -output are required"]);
}

#[test]
fn file_urls_are_local() {
    let site = Site::new();
    site.0.write("local", "x\n");
    site.stream("-input file://$PWD/local,/in -output file:$PWD/out -mapper cat").succeeds();
    assert_eq!(site.0.read("out/part-00000"), "a 2\t\nb 1\t\nx\t\n");
}

#[test]
fn each_way_of_shipping_has_its_own_side() {
    let site = Site::new();
    site.0.write("f", "local\n").write(format!("{ROOT}/user/ann/f"), "hdfs\n");
    site.sh("tar cf - f | hadoop fs -put - /f.tar").succeeds();
    for (flags, path, expected) in [
        ("-file f", "f", "local"),
        ("-files f#x", "x", "local"),
        ("-files hdfs:///user/ann/f#x", "x", "hdfs"),
        ("-D tmpfiles=hdfs://nn/user/ann/f", "f", "hdfs"),
        ("-cacheFile f#x", "x", "hdfs"),
        ("-cacheFile file://$PWD/f#x", "x", "local"),
        ("-D mapred.cache.files=/user/ann/f#x", "x", "hdfs"),
        ("-archives hdfs:///f.tar#x", "x/f", "local"),
        ("-cacheArchive /f.tar#x", "x/f", "local"),
    ] {
        site.stream(&format!("{flags} -input /in -output /out -overwrite -mapper 'cat {path}'")).succeeds();
        site.sh("hadoop fs -cat /out/part-00000").prints(&format!("{expected}\t\n"));
    }
}

#[test]
fn no_path_of_a_job_leaves_the_root() {
    let site = Site::new();
    site.0.write("outside/secret", "x\n");
    symlink(site.0.path("outside"), site.0.path(ROOT).join("link")).unwrap();
    for flags in [
        "-input /../outside -output /out",
        "-input /link -output /out",
        "-input $PWD/outside -output /out",
        "-input /in -output /../outside/new",
        "-input /in -output /link/new",
        "-input /in -output /link -overwrite",
        "-input /in -output / -overwrite",
        "-input /in -output /out -cacheFile /link/secret",
        "-input /in -output /out -D mapreduce.job.cache.files=$PWD/outside/secret",
        "-input /in -output /out -D mapred.input.dir=$PWD/outside",
        "-fs s3a://bucket -input $PWD/outside -output $PWD/outside/new",
    ] {
        site.stream(&format!("{flags} -mapper cat")).fails(&["Error launching job"]);
    }
    assert_eq!(site.0.names("outside"), ["secret"]);
}

#[test]
fn any_name_node_means_the_root() {
    let site = Site::new();
    for flags in ["-fs hdfs://nn.invalid:8020", "-D fs.defaultFS=nn.invalid:9000"] {
        site.stream(&format!("{flags} -input /in -output /out -overwrite -mapper cat")).succeeds();
        assert_eq!(site.0.read(format!("{ROOT}/out/part-00000")), "a 2\t\nb 1\t\n");
    }
}

#[test]
fn a_stage_finds_the_same_hdfs() {
    let site = Site::new();
    site.0.script("map", r#"echo "$map_input_file $mapred_output_dir"; hadoop fs -cat "$map_input_file""#);
    site.sh("unset STREAMRUN_HDFS_ROOT XDG_DATA_HOME; export HOME=$PWD/home; echo x | hadoop fs -put - /a \
         && mapred streaming -input /a -output /out -mapper map -cmdenv HOME=$PWD/other -reducer NONE \
         && hadoop fs -cat /out/part-00000")
        .prints("hdfs:///a hdfs:///out\t\nx\t\n");
}

#[test]
fn a_job_is_killed_by_its_id() {
    let site = Site::new();
    let mut command = site.command("exec mapred streaming -input /in -output /out -mapper 'sleep 600'");
    let mut job = command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut log, mut text) = (BufReader::new(job.stderr.take().unwrap()), String::new());
    log.read_line(&mut text).unwrap();
    let id = text.trim_end().split_once("Running job: ").unwrap().1.to_owned();
    site.sh(&format!("mapred job -kill {id}")).prints(&format!("Killed job {id}\n"));
    assert!(!job.wait().unwrap().success());
    log.read_to_string(&mut text).unwrap();
    assert!(text.contains("failed with state KILLED"), "{text}");
    assert_eq!(site.0.names(ROOT), ["in", "user"]);
}
