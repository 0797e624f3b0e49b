//! `affirm report`, and the summary that a campaign ends with.

use std::path::{Path, PathBuf};

use affirm_oracle::campaign::{Report, Tally};
use affirm_oracle::reach::{EVENTS, Reach};
use affirm_oracle::save::save;

use crate::{Status, read_bytes, say};

/// A short campaign misses many rows, and a list of them all would bury the rest.
const MOST_MISSED_ROWS: usize = 12;

#[derive(clap::Args)]
pub struct Merge {
    /// What `affirm fuzz --json` has written
    #[arg(required = true, value_name = "REPORT.json")]
    reports: Vec<PathBuf>,

    /// Write the merged report to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Merge {
    pub fn run(self) -> Result<Status, String> {
        let about = |path: &Path, problem| format!("{}: {problem}", path.display());
        let read = |path: &Path| Report::read(&read_bytes(path)?).map_err(|problem| about(path, problem));
        let mut merged = read(&self.reports[0])?;
        for path in &self.reports[1..] {
            merged.merge(read(path)?).map_err(|problem| about(path, problem))?;
        }
        merged.findings.iter().for_each(say);
        for (seed, present, count) in merged.incomplete_campaigns() {
            eprintln!("warning: these are only {present} of the {count} shards of seed {seed}");
        }
        conclude(&merged, self.json.as_deref())
    }
}

/// Prints the summary, writes the JSON if that is asked for, and gives the exit status.
pub fn conclude(report: &Report, json: Option<&Path>) -> Result<Status, String> {
    summarize_reach(report);
    summarize_cases(report);
    if let Some(path) = json {
        save(path, &(serde_json::to_string_pretty(report).map_err(|error| error.to_string())? + "\n"))?;
    }
    Ok(match report.total {
        Tally { failed: 1.., .. } => Status::Fault,
        Tally { agreed: 0, .. } => Status::NothingCompared,
        _ => Status::Fine,
    })
}

fn summarize_reach(report: &Report) {
    if report.reach.is_empty() {
        return;
    }
    let line = |title: &str, cell: &dyn Fn(&Reach) -> String| {
        say(report.reach.values().fold(format!("{title:30}"), |line, reach| format!("{line}{:>10}", cell(reach))));
    };
    say(report.reach.keys().fold(format!("{:30}", "reach"), |line, target| format!("{line}{:>10}", target.name())));
    line("table rows executed", &|reach| {
        format!("{}/{}", reach.rows.len() - reach.missed_rows().count(), reach.rows.len())
    });
    for (event, _) in EVENTS {
        line(&format!("cases with {event}"), &|reach| reach.events.get(event).unwrap_or(&0).to_string());
    }
    for (target, reach) in &report.reach {
        let missed: Vec<_> = reach.missed_rows().collect();
        if (1..=MOST_MISSED_ROWS).contains(&missed.len()) {
            say(format_args!("not executed on {target}: {}", missed.join(", ")));
        }
    }
    say("");
}

fn summarize_cases(report: &Report) {
    say(format_args!("{:8}{:>10}{:>10}{:>14}{:>10}", "target", "cases", "agreed", "inconclusive", "failed"));
    let targets = report.targets.iter().map(|(arch, tally)| (arch.name(), tally));
    for (name, Tally { cases, agreed, inconclusive, failed, .. }) in targets.chain([("all", &report.total)]) {
        say(format_args!("{name:8}{cases:>10}{agreed:>10}{inconclusive:>14}{failed:>10}"));
    }
    for (reason, obstacle) in &report.inconclusive_reasons {
        let (cases, seed, target) = (obstacle.cases, obstacle.seed, obstacle.target);
        say(format_args!("inconclusive: {cases} x {reason}, as seed {seed} on {target}: {}", obstacle.detail));
    }
    let mut findings: Vec<_> = report.findings.iter().collect();
    while let Some(&first) = findings.first() {
        let alike = findings.extract_if(.., |finding| finding.counts_with(first));
        let files: Vec<_> = alike.map(|finding| finding.file.to_string_lossy()).collect();
        let (cases, target, title) = (first.cases, first.target, &first.fault.title);
        say(format_args!("failed: {cases} x {title}, as {} on {target}", files.join(", ")));
    }
    let samples = &report.peak_memory_kib_after;
    let earlier = samples.iter().skip(samples.len().saturating_sub(4));
    let earlier: String = earlier.map(|(cases, kib)| format!("{} MiB after {cases} cases, ", kib >> 10)).collect();
    say(format_args!("peak memory of a process: {earlier}{} MiB in the end", report.peak_memory_kib >> 10));
    say(format_args!(
        "{} IR instructions a case, {:.0} cases per CPU second{}",
        report.total.ir_instructions / report.total.cases.max(1),
        report.total.cases as f64 / report.cpu_seconds.max(1e-3),
        if report.interrupted { "; interrupted" } else { "" },
    ));
}
