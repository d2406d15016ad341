//! After any edits, failures and kills, a resumed job gives what a fresh one gives.

use fastrand::Rng;

use super::Project;

/// `-resume` cannot see a pipe, so what a stage finds in `$OUTSIDE/fate` changes no kept work.
const MAP: &str = r#". ./lib.sh
[ -e optional ] && cat optional
echo "reporter:counter:own,$TAG,$(ls rules | wc -l)" >&2
sed "s/$/ $WORD $MODE/"
if [ -p $OUTSIDE/fate ]; then eval "$(dd bs=16 count=1 status=none <> $OUTSIDE/fate)"; fi
"#;
const REDUCE: &str = r#"if [ -p $OUTSIDE/fate ]; then eval "$(dd bs=16 count=1 status=none <> $OUTSIDE/fate)"; fi
cut -f 1 | sh ./count.sh
"#;

fn edit(rng: &mut Rng) -> String {
    let (file, number) = (rng.u8(..4), rng.u8(..3));
    match rng.u8(..11) {
        0 => format!("seq {number} {} > in/{file}", rng.u32(..900)),
        1 => format!("seq {} >> in/{file}", rng.u32(..300)),
        2 => format!("rm -f in/{file}"),
        3 => format!("echo 'WORD=w{number} TAG=t{file}' > lib.sh"),
        4 => format!("echo {number} > optional"),
        5 => "rm -f optional".into(),
        6 => format!("touch rules/{number}"),
        7 => format!("echo '{}' > count.sh", ["uniq", "uniq -c", "cat"][number as usize]),
        8 => "rm -rf out".into(),
        9 => format!("find $XDG_CACHE_HOME -type f | sed -n '{}~4p' | xargs -r truncate -s 5", file + 1),
        _ => "touch in/* *.sh".into(),
    }
}

fn follow(seed: u64) {
    let (project, rng) = (Project::new(), &mut Rng::with_seed(seed));
    project
        .file("map.sh", MAP)
        .file("reduce.sh", REDUCE)
        .file("count.sh", "uniq")
        .file("lib.sh", "WORD=w TAG=t");
    project.edit("mkdir in rules $XDG_CACHE_HOME; seq 900 > in/first; seq 5 > in/0; mkfifo $OUTSIDE/fate");
    let watch = ["calls", "calls", "folders"][seed as usize % 3];
    let (mut reducers, mut mode) = (1, 0);
    for step in 0..8 {
        let edits: Vec<_> = (0..rng.u8(1..3)).map(|_| edit(rng)).collect();
        project.edit(&edits.join("; "));
        (reducers, mode) = if rng.u8(..4) == 0 { (rng.u8(..3), rng.u8(..2)) } else { (reducers, mode) };
        let job = format!(
            "streamrun -input in -splitSize 2K -mapper 'sh map.sh' -reducer 'sh reduce.sh' -numReduceTasks {reducers} \
             -cmdenv MODE={mode} -workers {} -resumeWatch {watch}",
            rng.u8(1..4)
        );
        // Each has 16 bytes, so that two stages cannot share one.
        let with_fates = |fates: &str| {
            format!("exec 9<> $OUTSIDE/fate; {{ {fates}; yes '{:15}' | head -n 300; }} >&9", ":")
        };
        if rng.bool() {
            let fate = ["exit 1", "kill -9 $PPID", "kill -INT $PPID"][rng.usize(..3)];
            let fates = with_fates(&format!("yes '{:15}' | head -n {}; echo '{fate:15}'", ":", rng.u8(..4)));
            project.run(&format!("{fates}; {job} -output out -resume"));
        }
        let both = format!(
            "{}; {job} -output out -resume 2> ../resumed && {job} -output ../fresh -overwrite 2> ../plain",
            with_fates(":")
        );
        let ran = project.run(&format!("{both} && diff -r out ../fresh"));
        let counters = |log| -> Vec<String> {
            project.read(log).lines().filter(|line| !line.starts_with("streamrun:")).map(Into::into).collect()
        };
        let place = format!("seed {seed}, step {step}, after {edits:?}: {}", project.read("resumed"));
        assert_eq!(ran.code, Some(0), "{place}{}", ran.stdout);
        assert_eq!(counters("resumed"), counters("plain"), "{place}");
        assert!(!counters("plain").is_empty());
    }
}

#[test]
fn a_resumed_job_always_gives_a_fresh_result() {
    let seeds = std::env::var("STREAMRUN_TEST_SEEDS").map_or(6, |count| count.parse().unwrap());
    (0..seeds).for_each(follow);
}
