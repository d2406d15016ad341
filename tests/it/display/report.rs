//! `-report`.

use serde_json::{Value, json};

use super::COUNT;
use crate::support::{Ran, Sandbox};

const MARKUP: &str = "<img/src=x/onerror=document.title='run'>";

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

/// One field of each item of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn json_has_the_jobs_figures_and_no_property() {
    let sandbox = Sandbox::new();
    sandbox.write("in/1", "a b a\n").write("in/2", "a c c\n");
    let flags = "-input in -numReduceTasks 2 -D token=hush -cmdenv KEY=hush -report r.json -report r.html";
    assert_eq!(sandbox.sh(&format!("{COUNT} {flags}")).prints("a\t3\nc\t2\nb\t1\n").stderr, "");
    let report = json(&sandbox, "r.json");
    let job = &report["jobs"][0];
    assert_eq!((&report["succeeded"], &job["state"]), (&json!(true), &json!("succeeded")));
    assert_eq!(column(&job["tasks"], "phase"), json!(["map", "map", "reduce", "reduce"]));
    assert_eq!(column(&job["stages"], "command"), json!(["bundled:split", "bundled:sum"]));
    assert_eq!(column(&job["stages"], "processes"), json!([2, 2]));
    assert_eq!(column(&job["partitions"], "records"), json!([5, 1]));
    assert_eq!(column(&job["hottest_keys"], "key"), json!(["a", "c", "b"]));
    assert_eq!(column(&job["hottest_keys"], "records"), json!([3, 2, 1]));
    assert_eq!(job["counters"]["Map-Reduce Framework"]["Map output records"], 6);
    assert!(job["bottleneck"].as_str().unwrap().starts_with("The bottleneck is "));
    assert!(!(sandbox.read("r.json") + &sandbox.read("r.html")).contains("hush"));
    assert_eq!(sandbox.names(""), ["in", "r.html", "r.json"]);
}

#[test]
fn a_failure_a_refusal_and_an_interrupt_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("bad", "echo last words >&2; exit 3");
    sandbox.sh("streamrun -input in -mapper ./bad -D mapreduce.map.maxattempts=2 -report r.json").fails(&[]);
    let job = &json(&sandbox, "r.json")["jobs"][0];
    assert_eq!(column(&job["tasks"], "state"), json!(["failed", "failed"]));
    assert_eq!(column(&job["stages"], "processes"), json!([2]));
    assert_eq!(job["stderr"], json!(["last words", "last words"]));
    assert!(job["error"].as_str().unwrap().contains("exit status 3"));

    sandbox.sh("streamrun -input in -mapper cat -outputByKey -report r.json").fails(&[]);
    assert_eq!(json(&sandbox, "r.json")["error"], "-outputByKey needs -output");

    sandbox.script("stop", "kill -TERM $PPID; sleep 60");
    assert_eq!(sandbox.sh("streamrun -input in -mapper ./stop -report r.json").code, Some(143));
    let report = json(&sandbox, "r.json");
    assert_eq!(report["error"], "interrupted by SIGTERM");
    assert_eq!(column(&report["jobs"][0]["tasks"], "state"), json!(["stopped"]));
}

#[test]
fn a_flow_has_one_report_for_its_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write(
        "flow.toml",
        "jobs.one = { input = 'in', mapper = 'cat' }
         jobs.two = { input = '${jobs.one}', mapper = 'false', output = 'out' }",
    );
    sandbox.sh("streamrun flow flow.toml -report r.json").fails(&[]);
    let report = json(&sandbox, "r.json");
    assert_eq!(report["succeeded"], false);
    assert_eq!(column(&report["jobs"], "name"), json!(["one", "two"]));
    assert_eq!(column(&report["jobs"], "state"), json!(["succeeded", "failed"]));
}

#[test]
fn hottest_keys_are_those_that_the_partitioner_sees() {
    let sandbox = Sandbox::new();
    // No whole key has more than three records.
    let rare = (0..1000).map(|user| format!("user{user}\t7\tx\n"));
    let hot = (0..900).map(|time| format!("hot\t{}\tx\n", time % 300));
    sandbox.write("in", rare.chain(hot).collect::<String>() + "hotter\t1\tx\nhotter\t2\tx\n");
    let by_second = "-D stream.num.map.output.key.fields=2 -partitioner KeyFieldBasedPartitioner \
                     -D mapreduce.partition.keypartitioner.options=-k2,2";
    for (flags, expected) in
        [("-sortBy 1,2n", [("hot", 900), ("hotter", 2)]), (by_second, [("7", 1003), ("1", 4)])]
    {
        sandbox
            .sh(&format!("streamrun -input in -mapper cat -reducer cat {flags} -report r.json"))
            .succeeds();
        let hottest = &json(&sandbox, "r.json")["jobs"][0]["hottest_keys"];
        for (place, (key, records)) in expected.into_iter().enumerate() {
            assert_eq!(hottest[place], json!({ "key": key, "records": records, "partition": 0 }), "{flags}");
        }
    }
}

#[test]
fn a_bad_path_is_refused_before_the_job_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("in/data.json", "{}\n").write("folder.html/file", "");
    std::os::unix::fs::symlink("in/data.json", sandbox.path("link.json")).unwrap();
    for (flags, cause) in [
        ("-report r.txt", "must end in .html or .json"),
        ("-report missing/r.html", "its folder does not exist"),
        ("-report folder.html", "is not a plain file"),
        ("-input in -report in/data.json", "a file that the job reads"),
        ("-input 'in/*' -report link.json", "a file that the job reads"),
        ("-input in/data.json missing -report in/data.json", "a file that the job reads"),
        ("-files in/data.json -report in/data.json", "a file that the job reads"),
        ("-report in/data.json < in/data.json", "stdin"),
    ] {
        sandbox.sh(&format!("streamrun -mapper cat -output out {flags}")).fails(&[cause]);
        assert_eq!(sandbox.read("in/data.json"), "{}\n");
        assert_eq!(sandbox.names(""), ["folder.html", "in", "link.json"]);
    }
}

/// Writes `r.html`, with markup in a file name, a key, a command, a counter, a status and a line of stderr.
fn page_with_markup() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/<img>", format!("{MARKUP}\n"))
        .script("echo", r#"printf '%s\n' "$1" "reporter:status:$1" "reporter:counter:$1,$1,1" >&2; cat"#);
    let (mapper, name) = (format!("./echo \"{MARKUP}\""), format!("mapreduce.job.name={MARKUP}"));
    let flags = ["-input", "in", "-mapper", &mapper, "-D", &name, "-report", "r.html"];
    Ran::of(sandbox.command("streamrun").args(flags)).succeeds();
    sandbox
}

#[test]
fn the_page_stands_alone_and_users_text_stays_text() {
    let page = page_with_markup().read("r.html");
    assert!(page.matches("&#60;img/src").count() >= 7, "{page}");
    for outside in ["<img", "<script", "<link", "url(", "http:", "https:"] {
        assert!(!page.contains(outside), "{outside} in {page}");
    }
}

#[test]
#[ignore = "needs chromium on PATH"]
fn chromium_shows_the_page() {
    let sandbox = page_with_markup();
    let mut chromium = sandbox.command("chromium");
    chromium
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update", "--dump-dom"])
        .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(sandbox.path("r.html"));
    let document = Ran::of(&mut chromium).succeeds().stdout;
    assert!(document.contains("<title>streamrun report</title>") && !document.contains("<img"), "{document}");
    assert!(document.contains(&format!("<code>{}</code>", MARKUP.replace('<', "&lt;").replace('>', "&gt;"))));
    assert_eq!(document.matches("<rect class=").count(), 2);
    for heading in ["Timeline", "Stages", "Partition sizes", "Hottest keys", "Counters"] {
        assert!(document.contains(&format!("<h3>{heading}</h3>")), "{heading}");
    }
}
