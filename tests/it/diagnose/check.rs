//! Jobs that are right only by luck.

use crate::support::{Ran, Sandbox};

const ASSUMPTIONS: [&str; 5] = ["not deterministic", "combiner", "order", "split", "number of reducers"];

fn sandbox(input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let per_key = |step: &str, result: &str| {
        format!(r#"exec awk -F'\t' '{{ n[$1]++; {step} }} END {{ for (k in n) print k "\t" {result} }}'"#)
    };
    sandbox.write("in", input);
    sandbox.script("words", r#"exec awk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'"#);
    sandbox.script("sum", &per_key("s[$1] += $2", "s[k]"));
    sandbox.script("mean", &per_key("s[$1] += $2", "s[k] / n[k]"));
    sandbox.script("first", &per_key("if (n[$1] == 1) s[$1] = $2", "s[k]"));
    sandbox
}

/// It names this assumption, and no other.
#[track_caller]
fn blames(ran: Ran, assumption: &str) -> Ran {
    let named = ASSUMPTIONS.into_iter().filter(|name| ran.stderr.contains(name));
    assert_eq!(Vec::from_iter(named), [assumption], "{}", ran.stderr);
    ran.fails(&[])
}

#[test]
fn word_count_passes_and_leaves_nothing() {
    let sandbox = sandbox("a b a\nc a\n\nb b d\n");
    sandbox.write("out/old", "kept");
    let before = sandbox.names("");
    let ran = sandbox
        .sh("cat in | streamrun check -output out -overwrite -mapper words -combiner sum -reducer sum");
    assert!(ran.succeeds().stdout.starts_with("ok: the same 4 records"));
    assert_eq!((sandbox.names(""), sandbox.names("out")), (before, vec!["old".into()]));
    sandbox.sh("find $TMPDIR -mindepth 2").prints("");
}

#[test]
fn a_mean_is_no_combiner_even_within_one_line() {
    let sandbox = sandbox("1 2 6\n");
    sandbox.script("spread", r#"exec awk '{ for (i = 1; i <= NF; i++) print "k\t" $i }'"#);
    for format in
        ["", "-outputformat SequenceFileOutputFormat", "-D mapred.output.compress=true", "-outputByKey"]
    {
        let ran = sandbox
            .sh(&format!("streamrun check -input in -mapper spread -combiner mean -reducer mean {format}"));
        blames(ran, "combiner").says(&["the combiner changes the result", "key: \"k\"", "\"3\"", "\"2.5\""]);
    }
}

#[test]
fn a_first_value_is_caught_even_if_the_last_agrees() {
    let sandbox = sandbox("a\t1\nk\tx\nk\ty\nk\tx\nz\t1\nz\t2\nz\t1\n");
    for flags in ["", "-combiner first"] {
        let ran = sandbox.sh(&format!("streamrun check -input in -mapper cat -reducer first {flags}"));
        blames(ran, "order").says(&["key: \"k\"", "\"x\"", "\"y\""]);
    }
}

#[test]
fn a_secondary_sort_passes_only_with_its_partitioner() {
    let sandbox = sandbox("k\tNODE\nk\tedge1\nk\tedge2\nj\tedge3\nj\tNODE\n");
    let job = "streamrun check -input in -mapper cat -reducer first";
    blames(sandbox.sh(job), "order");
    let job = format!("{job} -D stream.num.map.output.key.fields=2");
    blames(sandbox.sh(&job), "number of reducers");
    sandbox.sh(&format!("{job} -fixedReducers")).succeeds();
    let options = "-D mapreduce.partition.keypartitioner.options=-k1,1";
    sandbox.sh(&format!("{job} {options} -partitioner KeyFieldBasedPartitioner")).succeeds();
}

#[test]
fn one_job_of_a_flow_can_have_fixed_reducers() {
    let sandbox = sandbox("a\t1\nb\t2\nc\t3\n");
    let check = |one: &str, two: &str| {
        let total = "input = 'in', mapper = 'NONE', reducer = 'wc -l'";
        sandbox.write("flow.toml", format!("jobs.one = {{ {total}{one} }}\njobs.two = {{ {total}{two} }}"));
        sandbox.sh("streamrun check flow.toml")
    };
    let fixed = ", fixedReducers = true";
    check("", fixed).fails(&["job one:", "number of reducers", "fixedReducers = true"]);
    check(fixed, fixed).succeeds();
    check(fixed, ", fixedReducers = 'yes'").fails(&["line 2", "expected true or false"]);
}

#[test]
fn a_dropped_first_line_depends_on_the_splits() {
    let sandbox = sandbox("name\t0\na\t1\nb\t2\n");
    blames(sandbox.sh("streamrun check -input in -mapper 'sed 1d' -combiner sum -reducer sum"), "split");
    sandbox.sh("streamrun check -input in -skipHeader 1 -mapper cat -reducer sum").succeeds();
}

#[test]
fn chance_is_not_taken_for_anything_else() {
    let sandbox = sandbox("a\t1\n");
    // Only its third run differs.
    sandbox.script("moody", "echo >> runs; sum=$(./sum); [ $(wc -l < runs) = 3 ] || echo \"$sum\"");
    blames(sandbox.sh("streamrun check -input in -mapper cat -reducer moody"), "not deterministic");
    blames(sandbox.sh("streamrun check -input in -mapper 'date +%N'"), "not deterministic");
}

#[test]
fn a_job_that_fails_as_given_reports_that() {
    sandbox("a\n").sh("streamrun check -input in -mapper false").fails(&["mapper failed with exit status 1"]);
}

#[test]
fn a_flow_is_judged_by_its_results() {
    let sandbox = sandbox("a\t1\nb\t2\na\t5\nb\t2\na\t3\n");
    // The first job's own output depends on the splits, which the second makes up for.
    sandbox.write(
        "flow.toml",
        "[jobs.partial]\ninput = 'in'\nmapper = './sum'\nreducer = 'NONE'\n\n\
         [jobs.total]\ninput = '${jobs.partial}'\noutput = 'out'\nmapper = 'cat'\nreducer = './${how}'\n",
    );
    sandbox.sh("streamrun check flow.toml -D how=sum").succeeds();
    blames(sandbox.sh("streamrun check flow.toml -D how=mean"), "split")
        .says(&["job partial", "output of total"]);
    assert_eq!(sandbox.names(""), ["first", "flow.toml", "in", "mean", "sum", "words"]);
}

#[test]
fn input_that_cannot_be_cut_earns_no_claim_about_splits() {
    let sandbox = sandbox("a\nb\nc\n");
    let verdict = |line| sandbox.sh(line).succeeds().stdout;
    assert!(verdict("streamrun check -input in -mapper cat").contains("split"));
    assert!(!verdict("gzip in; streamrun check -input in.gz -mapper cat").contains("split"));
}

#[test]
fn a_large_input_is_sampled_and_the_verdict_says_so() {
    let sandbox = sandbox(&"a b a\nc a\nb b d\n".repeat(2000));
    sandbox.script("seen", "tee -a $TMPDIR/seen | exec awk '{ print $1 \"\\t1\" }'");
    let job = "-input in -splitSize 8000 -mapper seen -reducer sum";
    let said = sandbox.sh(&format!("streamrun check {job} -sample 2K")).succeeds().stdout;
    assert!(
        said.contains("from the start of 4 of its 4 splits") && said.contains("split boundaries"),
        "{said}"
    );
    let seen = std::fs::metadata(sandbox.tmp().join("seen")).unwrap().len();
    assert!(seen < 3 * 32_000, "{seen}");
    assert!(
        !sandbox
            .sh("streamrun check -input in -mapper NONE -sample all")
            .succeeds()
            .stdout
            .contains("sample")
    );

    sandbox.sh("gzip -k in").succeeds();
    sandbox.script("tailed", "exec sed 1d");
    blames(
        sandbox.sh("streamrun check -input in -mapper tailed -sample 1K").says(&["took a sample"]),
        "split",
    );
    sandbox.sh("streamrun check -input in.gz -mapper tailed -sample 40").succeeds();
}

#[test]
fn a_sample_has_some_of_each_folder_and_a_flow_samples_only_its_own_input() {
    let sandbox = sandbox("");
    for number in 0..100 {
        sandbox.write(format!("{}/{number}", if number < 50 { "early" } else { "late" }), "x\n".repeat(100));
    }
    sandbox.write("middle/table", "only\n");
    sandbox.write(
        "flow.toml",
        "[jobs.a]\ninput = ['early', 'middle', 'late']\nmapper = 'words'\n[jobs.b]\ninput = '${jobs.a}'\nmapper = 'NONE'\nreducer = 'sum'\n",
    );
    let said = sandbox.sh("streamrun check flow.toml -sample 100").succeeds().stdout;
    assert!(said.starts_with("ok: the same 2 records"), "{said}");
    assert_eq!(said.matches("took a sample").count(), 1, "{said}");
}

#[test]
fn a_sample_is_split_only_where_the_job_could_be() {
    let sandbox = sandbox(&"a\n".repeat(400));
    sandbox.write("plain.csv", "n,note\n".to_owned() + &"1,x\n".repeat(400));
    sandbox.write("quoted.csv", "n,note\n".to_owned() + &"1,\"x\ny\"\n".repeat(400));
    let check = |flags: &str| sandbox.sh(&format!("streamrun check -sample 300 -reducer NONE {flags}"));
    blames(check("-input plain.csv -inputformat csv -mapper 'sed 1d'"), "split");
    blames(check("-input quoted.csv -mapper 'sed 1d'"), "split");
    let by_lines = "-inputformat NLineInputFormat -D mapreduce.input.lineinputformat.linespermap=200";
    check(&format!("-input in {by_lines} -mapper 'paste - - - -'")).succeeds();
}

#[test]
fn a_job_that_needs_more_than_a_sample_gets_everything() {
    let sandbox = sandbox(&("a\n".repeat(400) + "last\n"));
    for reducer in ["'grep last'", "'sed -n /last/p'"] {
        let ran = sandbox.sh(&format!(
            "streamrun check -sample 100 -input in -mapper NONE -reducer {reducer} -fixedReducers"
        ));
        assert!(
            ran.says(&["all of the input is taken"]).succeeds().stdout.starts_with("ok: the same 1 record")
        );
    }
}
