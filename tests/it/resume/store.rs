//! The store of finished work, and the records of outputs.

use super::Project;

const JOB: &str = "-input in -mapper 'sh map.sh' -reducer cat";
const KEPT: &str = "$XDG_CACHE_HOME/streamrun/kept-1";

fn project() -> Project {
    let project = Project::new();
    project
        .file("map.sh", "echo map >> $STARTS; exec rev")
        .edit("mkdir in; seq 30000 > in/a; seq 9 30000 > in/b");
    project
}

#[test]
fn any_damage_is_a_miss_that_heals() {
    let project = project();
    project.resume(JOB);
    for damage in ["printf X | dd of=$file bs=1 seek=40 conv=notrunc", "truncate -s 9 $file", "rm $file"] {
        for chosen in ["-size +100k", "-size -100k"] {
            project
                .edit(&format!("rm -r out; for file in $(find {KEPT} -type f {chosen}); do {damage}; done"));
            project.resume_starts(JOB, "map map");
            project.edit("rm -r out");
            project.resume_starts(JOB, "");
        }
    }
}

#[test]
fn it_stays_within_its_size_and_is_private() {
    let project = project();
    let size =
        || project.run(&format!("cat {KEPT}/* | wc -c")).succeeds().stdout.trim().parse::<u64>().unwrap();
    project.resume(&format!("{JOB} -resumeSize 250K")).1.says(&["cannot keep", "-resumeSize"]);
    for round in 0..3 {
        project.edit(&format!("seq {round} 30000 > in/a"));
        project.resume(&format!("{JOB} -resumeSize 900K"));
        assert!((400_000..=900 << 10).contains(&size()), "{}", size());
    }
    project.run(&format!("find {KEPT} $XDG_STATE_HOME/streamrun -perm /077")).prints("");
}

#[test]
fn a_store_that_cannot_be_made_costs_only_the_reuse() {
    let project = project();
    project.resume_starts(&format!("{JOB} -resumeDir in/a/store"), "map map").says(&["keeps no tasks"]);
}

#[test]
fn jobs_share_it_at_the_same_time() {
    let project = project();
    project
        .edit(&format!("for n in 1 2 3 4; do streamrun {JOB} -output ../out$n -resume -quiet & done; wait"));
    project.resume_starts(JOB, "");
    project.edit("for n in 1 2 3 4; do diff -r out ../out$n || exit; done");
}

#[test]
fn clean_removes_only_its_own() {
    let (project, job) = (project(), format!("{JOB} -resumeDir in/.."));
    project.resume(&job);
    assert!(project.run("streamrun clean -dryRun -resumeDir .").succeeds().stdout.starts_with("There are"));
    project.edit("rm -r out");
    project.resume_starts(&job, "");
    project.edit("streamrun clean -resumeDir .; rm -r out");
    assert_eq!(project.names("project"), ["in", "map.sh"]);
    project.resume_starts(&job, "map map");
}

#[test]
fn old_scratch_outputs_are_removed_by_a_later_flow() {
    let project = project();
    project.file(
        "flow.toml",
        "[jobs.a]\ninput = 'in'\n[jobs.b]\ninput = '${jobs.a}'\noutput = '${to}'\nmapper = '${step}'",
    );
    project.run("streamrun flow -D to=old -D step=false").fails(&[]);
    project.edit("touch -d '15 days ago' $TMPDIR/streamrun-flow-*");
    project.run("streamrun flow -D to=recent -D step=false").fails(&[]);
    project.run("ls -d $TMPDIR/streamrun-flow-* | wc -l").prints("1\n");
}

#[test]
fn an_output_with_a_record_of_version_1_is_replaced() {
    let project = project();
    project
        .file("flow.toml", "[jobs.a]\ninput = 'in/a'\noutput = 'out'\nmapper = 'sh map.sh'")
        .edit("streamrun flow");
    let path = project.run("ls $XDG_STATE_HOME/streamrun/flows/*/*.json").succeeds().stdout;
    let now: serde_json::Value = serde_json::from_str(&project.read(path.trim())).unwrap();
    let fingerprint = serde_json::json!({"digest": "0a", "named": {"map.sh": "0b"}});
    let record = serde_json::json!({"run": 7, "fingerprint": fingerprint, "files": now["record"]["files"], "was_committing": false});
    project.write(path.trim(), serde_json::json!({"version": 1, "record": record}).to_string());
    for expected in ["map", ""] {
        let (started, ran) = project.starts("streamrun flow -resume");
        ran.succeeds();
        assert_eq!(started, expected);
    }
}
