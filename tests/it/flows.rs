//! `streamrun flow` and `-dryRun`.

mod loops;
mod outputs;

use std::fs;

use crate::support::{Ran, Sandbox};

trait Flows {
    /// Runs a shell line with the flows' records kept in the sandbox.
    fn run(&self, line: &str) -> Ran;
    /// The jobs that have run since the last call, sorted.
    fn ran(&self) -> String;
}

impl Flows for Sandbox {
    fn run(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", line]).env("XDG_STATE_HOME", self.path("../state")))
    }

    fn ran(&self) -> String {
        self.sh("touch log; sort -u log | tr -d '\\n'; rm log").stdout
    }
}

/// `a` feeds `b` and `c`, which feed `d`. Each logs its name, and `e` stands apart.
fn diamond() -> Sandbox {
    let sandbox = Sandbox::new();
    let job = |name: &str, keys: &str| {
        sandbox.script(&format!("{name}.sh"), &format!("echo {name} >> log; cat"));
        format!("[jobs.{name}]\nmapper = './{name}.sh'\n{keys}\n")
    };
    let jobs = [
        job("d", "input = ['${jobs.b}', '${jobs.c}']\noutput = 'out'"),
        job("a", "input = 'in'"),
        job("b", "input = '${jobs.a}'"),
        job("c", "input = '${jobs.a}'\noutput = '_side'"),
        job("e", "input = 'other'\noutput = 'apart'"),
    ];
    sandbox.write("flow.toml", jobs.concat()).write("in", "k\tv\n").write("other", "x\n");
    sandbox
}

fn scratch_folders(sandbox: &Sandbox) -> Vec<String> {
    sandbox.names("../tmp").into_iter().filter(|name| name.starts_with("streamrun-flow-")).collect()
}

const RESUME: &str = "streamrun flow flow.toml -resume";

#[test]
fn a_mended_job_is_rerun_with_its_dependents_only() {
    let sandbox = diamond();
    sandbox.script("b.sh", "echo b >> log; echo oops >&2; exit 3");
    let failed = sandbox.run("streamrun flow flow.toml").fails(&["job b: mapper failed", "oops"]);
    assert_eq!(sandbox.ran(), "abce");
    failed.says(&["a  done", "b  failed", "d  not run      needs b", &scratch_folders(&sandbox)[0]]);

    // Neither a refused run nor another job's sweep may take what was kept.
    sandbox.run("streamrun flow flow.toml").fails(&["already exists", "-resume"]);
    sandbox.run("streamrun -input in -mapper cat").succeeds();
    sandbox.script("b.sh", "echo b >> log; cat");
    sandbox.run(RESUME).succeeds().says(&["a  up to date", "d  done"]);
    assert_eq!(sandbox.ran(), "bd");
    assert_eq!(sandbox.read("out/part-00000"), "k\tv\nk\tv\n");
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000"]);
    assert!(scratch_folders(&sandbox).is_empty());
}

#[test]
fn resume_notices_each_kind_of_change() {
    let sandbox = Sandbox::new();
    let job = |name: &str, keys: &str| format!("[jobs.{name}]\noutput = 'out/{name}'\n{keys}\n");
    let jobs = [
        job("a", "input = 'data'\nmapper = ['./log.sh a log', 'awk -f a.awk']"),
        job("b", "input = '${jobs.a}'\nmapper = \"sh -c 'echo b >> $LOG; cat - lib/x'\"\nfiles = 'lib'"),
        job("c", "input = 'in'\nmapper = \"sh -c 'echo c >> log; cat'\"\nconf = 'c.xml'\nnumReduceTasks = 1"),
    ];
    sandbox.write("flow.toml", jobs.concat()).script("log.sh", "echo $1 >> $2; cat").write("a.awk", "1\n");
    sandbox.write("data/one", "1\n").write("in", "1\n").write("lib/x", "").write("c.xml", "<configuration/>");
    let property = "<configuration><property><name>p</name><value>1</value></property></configuration>";
    for (change, rerun) in [
        ("true", "abc"),
        ("true", ""),
        ("touch in a.awk", ""),
        ("cp -p in old; echo 2 > in; touch -r old in", "c"),
        ("echo 2 > data/two", "ab"),
        ("echo '# new' >> a.awk", "a"),
        ("echo '{ print }' >> a.awk", "ab"),
        ("echo '# new' >> log.sh", "a"),
        ("echo 1 > lib/x", "b"),
        (&format!("echo '{property}' > c.xml"), "c"),
        ("sed 's/Tasks = 1/Tasks = 2/' flow.toml > new; mv new flow.toml", ""),
        ("rm -r out/a", ""),
        ("rm out/c/part-00001", ""),
    ] {
        sandbox.run(&format!("{change}; LOG=$PWD/log {RESUME}")).succeeds();
        assert_eq!(sandbox.ran(), rerun, "after: {change}");
    }
    assert_eq!(sandbox.read("out/a/part-00000"), "1\t\n1\t\n2\t\n2\t\n");
    assert_eq!(sandbox.names("out/c"), ["_SUCCESS", "part-00000", "part-00001"]);
}

#[test]
fn scratch_outputs_are_made_again_only_when_needed() {
    let sandbox = diamond();
    sandbox.run("streamrun flow flow.toml && rm log").succeeds();
    sandbox.run(RESUME).succeeds();
    assert_eq!(sandbox.ran(), "");
    sandbox.run(&format!("rm -r out; {RESUME}")).succeeds();
    assert_eq!(sandbox.ran(), "abcd");
}

#[test]
fn without_resume_nothing_is_skipped() {
    let sandbox = diamond();
    sandbox
        .run("streamrun flow flow.toml && rm -r log out _side apart && streamrun flow flow.toml")
        .succeeds();
    assert_eq!(sandbox.ran(), "abcde");
}

#[test]
fn resume_never_replaces_what_the_flow_did_not_make() {
    let sandbox = diamond();
    sandbox.script("d.sh", "exit 1").run("streamrun flow flow.toml").fails(&["job d"]);
    for precious in ["out/part-00000", "_side/notes"] {
        sandbox.write(precious, "mine").run(RESUME).fails(&["already exists"]);
        assert_eq!(sandbox.read(precious), "mine");
        sandbox.run("rm -rf out");
    }
}

#[test]
fn resume_goes_on_after_a_signal() {
    for signal in ["KILL", "TERM"] {
        let sandbox = diamond();
        sandbox.script("d.sh", "touch ../started; exec sleep 60");
        let stop = format!(
            "while [ ! -e ../started ] || [ ! -e apart ]; do sleep 0.05; done; kill -{signal} $!; wait $!"
        );
        assert_ne!(sandbox.run(&format!("streamrun flow flow.toml -workers 2 & {stop}")).code, Some(0));
        sandbox.script("d.sh", "echo d >> log; cat").run(&format!("rm log; {RESUME}")).succeeds();
        // The signal may have come between the last job's commit and its record.
        assert_eq!(sandbox.ran().trim_end_matches('e'), "d");
    }
}

#[test]
fn records_are_private_and_versioned() {
    let sandbox = diamond();
    sandbox.run("streamrun flow flow.toml").succeeds();
    sandbox.run("find ../state -perm -004").prints("");
    sandbox.run(r#"for f in ../state/*/*/*/*; do echo '{"version":9,"record":0}' > $f; done"#).succeeds();
    sandbox.run(RESUME).fails(&["format version 9"]);
}

#[test]
fn a_flow_resumes_with_no_state_folder() {
    let sandbox = diamond();
    sandbox
        .write("../state", "a file")
        .script("d.sh", "exit 1")
        .run("streamrun flow flow.toml")
        .fails(&["job d"]);
    sandbox.script("d.sh", "echo d >> log; cat").run(&format!("rm log; {RESUME}")).succeeds();
    assert_eq!(sandbox.ran(), "d");
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "x\n").write("old/keep", "");
    let start = "[params]\nword = 'x'\n[jobs.first]\ninput = 'in'\nmapper = 'touch ran'\noutput = 'o/first'\n[jobs.b]\n";
    for (rest, said) in [
        ("input = 'in'\nmaper = 'cat'", "flow.toml, line 9: unknown key maper; did you mean mapper?"),
        ("input = '${jobs.frist}'", "line 8: input: unknown job frist; did you mean first?"),
        ("input = 'in'\nafter = ['frist']", "line 9: after: unknown job frist; did you mean first?"),
        (
            "input = 'in'\nmapper = 'grep ${wrod}'",
            "line 9: mapper: unknown parameter wrod; did you mean word?",
        ),
        ("input = 'in'\nmapper = 'echo ${HOME}'", "write $${"),
        ("input = 'in'\nmapper = \"awk '{\"", "line 9: mapper: the quote ' is never closed"),
        ("input = 'in'\nnumReduceTasks = -1", "line 9: numReduceTasks"),
        ("input = 'in'\npartNames = 'jav'", "line 9: partNames: expected one of streaming, java"),
        ("input = 'in'\noverwrite = 'yes'", "line 9: overwrite: expected true or false"),
        ("input = 'in'\nreducer = ['a', 'b']", "line 9: reducer must be a single value"),
        ("input = 'in'\nio = 'morse'", "line 7: job b"),
        ("input = 'in", "line 8: this is not valid TOML"),
        ("mapper = 'cat'", "never read stdin"),
        ("input = ''", "line 8: input: a path is empty"),
        (
            "input = '${jobs.c}'\n[jobs.c]\ninput = 'in'\nafter = 'b'",
            "cycle, each reading the next's output or coming after it: b -> c -> b",
        ),
        ("input = '${jobs.b}'", "b -> b"),
        ("input = 'in'\noutput = './x/../o/first/'", "line 9: the jobs first and b have the same output"),
        ("input = 'in'\noutput = 'o'", "one inside the other"),
        ("input = 'in'\noutput = 'o/first/b'", "one inside the other"),
        ("input = 'o/f*'", "takes in the output of the job first"),
        ("input = 'in'\noutput = 'old'", "old already exists"),
    ] {
        sandbox.write("flow.toml", format!("{start}{rest}\n")).run("streamrun flow flow.toml").fails(&[said]);
        assert_eq!(sandbox.names(""), ["flow.toml", "in", "old"]);
    }
    assert!(scratch_folders(&sandbox).is_empty());
}

#[test]
fn files_past_the_limits_are_refused() {
    let sandbox = Sandbox::new();
    for (text, said) in [
        (format!("a = {}", "[".repeat(100_000)), "line 1"),
        ("#\n".repeat(9 << 20), "limit of 16 MiB"),
        (format!("[params]\n{}x = 1", "part.".repeat(60)), "limit of 255 bytes"),
        (
            format!(
                "[params]\np = '{}'\n[jobs.a]\ninput = 'x'\nio = '{}'",
                "x".repeat(1 << 20),
                "${p}".repeat(99)
            ),
            "64 MiB",
        ),
    ] {
        sandbox.write("flow.toml", text).run("streamrun flow flow.toml").fails(&[said]);
    }
}

#[test]
fn a_parameter_stays_text() {
    let sandbox = Sandbox::new();
    let value = r#"a  'b' "c" $(touch hit) `touch hit`; ${user.name} ${word} \"#;
    sandbox.write("in", "x\n").script("show.sh", r#"printf '%s\n' "$#" "$1" "$2" "$word" "$copy""#);
    sandbox.write("script.sh", "").write(
        "flow.toml",
        r#"
        [jobs.words]
        input = "in"
        output = "words"
        mapper = "./show.sh ${word} $${word}"
        reducer = "NONE"
        D.copy = "${word}"
        [jobs.shell]
        input = "in"
        output = "shell"
        mapper = '''sh -ec 'printf "%s\n" ${word} "<${word}>"' '''
        reducer = "NONE"
        [jobs.quoted]
        input = "in"
        output = "quoted"
        mapper = '''sh -c "printf '%s\n' '<${word}>'"'''
        reducer = "NONE"
        "#,
    );
    let mut command = sandbox.command("streamrun");
    command.args(["flow", "flow.toml", "-D", &format!("word={value}")]).env("XDG_STATE_HOME", sandbox.tmp());
    Ran::of(&mut command).succeeds();
    assert_eq!(
        sandbox.read("words/part-00000"),
        format!("2\t\n{value}\t\n${{word}}\t\n{value}\t\n{value}\t\n")
    );
    assert_eq!(sandbox.read("shell/part-00000"), format!("{value}\t\n<{value}>\t\n"));
    assert_eq!(sandbox.read("quoted/part-00000"), format!("<{value}>\t\n"));
    assert!(!sandbox.path("hit").exists());
}

#[test]
fn paths_start_at_the_file_or_at_the_working_directory() {
    let sandbox = Sandbox::new();
    let flow = "[params]\ninput = 'in'\noutput = 'out'\nside = 'side'\nmap = './map.sh'\n\
                [jobs.a]\ninput = '${input}'\noutput = '${output}/a'\nfile = '${side}'\nmapper = '${map}'\n\
                [jobs.b]\ninput = '${jobs.a}/part-*'\noutput = '${output}/b'\nmapper = 'cut -f1'\n";
    for dir in ["f[1],*", "w{a,b}"] {
        sandbox
            .write(format!("{dir}/in"), format!("in {dir}\n"))
            .write(format!("{dir}/side"), format!("side {dir}\n"));
        sandbox.script(&format!("{dir}/map.sh"), &format!("cat - side; echo 'map {dir}'"));
    }
    sandbox.write("f[1],*/flow.toml", flow).write("w{a,b}/i[n],x", "odd\n").write("w{a,b}/x", "x\n");
    let run = |flags: &str, output: &str| {
        let line = format!("cd w*; streamrun flow ../f*/flow.toml {flags} && cut -f1 {output}/b/part-00000");
        sandbox.run(&line).succeeds().stdout
    };
    assert_eq!(run("", "../f*/out"), "in f[1],*\nmap f[1],*\nside f[1],*\n");
    let given = "-D input=in -D side=side -D map=./map.sh -D 'output=o,[1]'";
    assert_eq!(run(given, "'o,[1]'"), "in w{a,b}\nmap w{a,b}\nside w{a,b}\n");
    assert_eq!(run("-D 'input=i[n],x' -D output=o2", "o2"), "map f[1],*\nodd\nside f[1],*\n");
    assert!(run("-D 'input=i?,x' -D output=o3", "o3").starts_with("in w{a,b}\n"));
    assert!(sandbox.read("w{a,b}/o3/b/part-00000").ends_with("x\t\n"));
}

#[test]
fn reading_another_jobs_output_by_its_path_waits_for_it() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.late]\ninput = 'link/part-*'\noutput = 'out'\nmapper = 'cat'\n\
                [jobs.early]\ninput = 'in'\noutput = 'mid'\nmapper = 'cat'\n";
    sandbox.write("flow.toml", flow).write("in", "k\tv\n");
    sandbox.run("ln -s mid link; streamrun flow flow.toml && cat out/part-00000").prints("k\tv\n");
}

#[test]
fn independent_jobs_run_at_once_within_the_budget() {
    let sandbox = Sandbox::new();
    let job = |name| format!("[jobs.{name}]\ninput = 'in'\nmapper = './stage.sh {name}'\nreducer = 'NONE'\n");
    sandbox.write("flow.toml", job("a") + &job("b")).write("in", "x\n");
    sandbox.script(
        "stage.sh",
        "touch $1; for i in $(seq 600); do [ -e a -a -e b ] && exit; sleep 0.05; done; exit 1",
    );
    sandbox.run("streamrun flow flow.toml -workers 2").succeeds();
    assert_eq!(most_at_once(&sandbox.run("streamrun flow flow.toml -workers 1 -verbose").succeeds()), 1);
}

/// Of the tasks that `-verbose` tells of.
fn most_at_once(ran: &Ran) -> i32 {
    let (mut running, mut most) = (0, 0);
    for line in ran.stderr.lines().filter(|line| line.contains(" task ")) {
        running += i32::from(line.contains(" started: ")) - i32::from(line.contains(" finished: "));
        most = most.max(running);
    }
    most
}

#[test]
fn a_job_keeps_to_its_own_ceiling_of_workers() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "flow.toml",
        "[jobs.a]\ninput = 'in'\nsplitSize = 2\nworkers = '${n}'\nmapper = './meet.sh'\n",
    );
    sandbox.write("in", "x\n".repeat(12));
    sandbox
        .script("meet.sh", "touch here-$mapreduce_task_partition; until [ -e here-1 ]; do sleep 0.01; done");
    assert_eq!(most_at_once(&sandbox.run("streamrun flow -D n=2 -workers 6 -verbose").succeeds()), 2);
}

#[test]
fn parallel_and_join_files_are_keys_and_a_test_can_set_parallel() {
    let sandbox = Sandbox::new();
    sandbox.write("t/input/a", "x\n".repeat(500)).write("t/input/b", "y\n").write("t/expected", "501\t\n");
    let flow = "[jobs.a]\ninput = '${input}'\noutput = '${output}'\nmapper = \"awk 'END { print NR }'\"\njoinFiles = true\n";
    for (key, flag, is_cut) in [
        ("", "", false),
        ("parallel = true", "", true),
        ("parallel = 'map'", "", true),
        ("parallel = 'reduce'", "", false),
        ("", "-parallel", true),
        ("parallel = true", "-parallel false", false),
    ] {
        let ran = sandbox
            .write("flow.toml", format!("{flow}{key}"))
            .run(&format!("streamrun test -workers 2 {flag}"));
        assert!(
            ran.stdout.contains(if is_cut { "expected differs" } else { "1 passed" }),
            "{key} {flag}: {}",
            ran.stdout
        );
    }
}

#[test]
fn values_and_files_are_read_as_people_write_them() {
    let sandbox = Sandbox::new();
    let flow = "[params]\r\ntasks = 0x2\r\nforce = true\r\n[jobs.\"zählen\"]\r\ninput = 'in'\r\noutput = 'out'\r\n\
                overwrite = '${force}'\r\nnumReduceTasks = '${tasks}'\r\ncmdenv = { A = 1.50 }\r\n\
                mapper = 'printenv my_size my_on A mapreduce_job_name'\r\nD = { my.size = 1_000, 'my.on' = false }\r\n";
    let marked = format!("\u{feff}{flow}");
    for bytes in
        [flow.into(), marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        sandbox.write("flow.toml", bytes).write("in", "x\n");
        sandbox
            .run("streamrun flow . && cut -f1 out/part-00000 out/part-00001 | sort")
            .prints("1.50\n1000\nfalse\nzählen\n");
    }
    sandbox.run("streamrun flow . -D taks=1").succeeds().says(&["did you mean tasks?"]);
}

#[test]
fn a_long_chain_is_ordered_and_a_long_cycle_is_named() {
    let sandbox = Sandbox::new();
    let chain: String =
        (1..3000).rev().map(|n| format!("[jobs.j{n}]\ninput = '${{jobs.j{}}}'\n", n - 1)).collect();
    sandbox.write("flow.toml", format!("{chain}[jobs.j0]\ninput = 'in'\n"));
    assert!(
        sandbox
            .run("streamrun flow flow.toml -graph")
            .succeeds()
            .stdout
            .ends_with("job_j2998 --> job_j2999\n")
    );
    sandbox.write("flow.toml", format!("{chain}[jobs.j0]\ninput = '${{jobs.j2999}}'\n"));
    sandbox.run("streamrun flow flow.toml").fails(&["j1 -> j0 -> j2999"]);
}

#[test]
fn the_join_example_reads_loose_rows_and_refuses_broken_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("in/products", "\"P1\"\t hinge \t\n\t\t\n").write("in/orders", "7\tP1\t2\n");
    let line = format!("streamrun flow '{}/examples/join' -D input=in", env!("CARGO_MANIFEST_DIR"));
    sandbox.run(&format!("{line} -D output=out && cat out/part-*")).prints("7\thinge\t2\n");
    sandbox.write("in/orders", "7\tP1\t\n").run(&format!("{line} -D output=bad")).fails(&["quantity: 7\tP1"]);
}

#[test]
fn a_graph_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("flow.toml", "[jobs.end]\ninput = 'x'\n[jobs.'a\"]<b']\ninput = 'x'\nafter = 'end'\n");
    let chart = "flowchart TD\n    job_end[\"end\"]\n    job1[\"a#34;#93;#60;b\"]\n    job_end --> job1\n";
    sandbox.run("streamrun flow flow.toml -graph").prints(chart);
}

#[test]
fn a_dry_run_prints_the_plan_and_writes_nothing() {
    let sandbox = diamond();
    let before = sandbox.names("");
    let plan = sandbox.run("streamrun flow flow.toml -dryRun").succeeds().stdout;
    for part in ["job a\n", "in, bytes 0 to 4", "./d.sh", "needs          c", "output         out"] {
        assert!(plan.contains(part), "no {part:?} in {plan}");
    }
    let plan =
        sandbox.run("streamrun -dryRun -input in -splitSize 2 -output o -mapper ./a.sh").succeeds().stdout;
    assert!(plan.contains("splits         2\n") && plan.contains("mapper         ./a.sh\n"), "{plan}");
    assert_eq!(sandbox.names(""), before);
    assert!(scratch_folders(&sandbox).is_empty() && !sandbox.path("../state").exists());
    fs::remove_file(sandbox.path("d.sh")).unwrap();
    sandbox.run("streamrun flow flow.toml -dryRun").fails(&["job d", "d.sh was not found"]);
}

#[test]
fn bisect_finds_the_line_and_reruns_no_finished_job() {
    let sandbox = diamond();
    sandbox.write("in", "good\t1\nwrong\t2\n").script("b.sh", "! grep wrong");
    sandbox.run("streamrun flow").fails(&["add -bisect"]);
    assert_eq!(sandbox.ran(), "ace");
    sandbox.run("streamrun flow -resume -bisect").fails(&["job b", "part-00000:2: wrong"]);
    assert_eq!(sandbox.ran(), "");
}

#[test]
fn the_means_of_avg_temp_stay_in_one_part_with_small_splits() {
    let sandbox = Sandbox::new();
    let example = format!("{}/examples/avg-temp", env!("CARGO_MANIFEST_DIR"));
    sandbox.run(&format!("streamrun flow '{example}' -D output=out -D fs.local.block.size=64")).succeeds();
    sandbox.run(&format!("diff -r out '{example}/expected'")).succeeds();
}
