//! The manual's commands, manifests and links are real.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use test_support::{Weir, repo, run, scratch};

use crate::install::{Namespace, kube};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|kind| kind == "md")).chain([repo("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let (pages, opening) = (pages(), format!("{language}\n"));
    let fenced = pages.iter().flat_map(|(_, text)| text.split("```").skip(1).step_by(2));
    fenced.filter_map(|block| block.strip_prefix(&opening)).map(str::to_owned).collect()
}

/// Each command that starts with `program`, up to a pipe, a redirection or a comment.
fn command_lines(program: &str) -> Vec<String> {
    let text = blocks("sh").concat().replace("\\\n", " ");
    let cut = |line: &str| {
        let is_own = |word: &&str| !word.starts_with(['|', '>', '#', '&']);
        line.split_whitespace().take_while(is_own).collect::<Vec<_>>().join(" ")
    };
    let all: Vec<_> = text.lines().filter(|line| line.starts_with(program)).map(cut).collect();
    assert!(!all.is_empty(), "no page shows {program}");
    all
}

/// The same, as words.
fn commands(program: &str) -> Vec<Vec<String>> {
    let words = |line: &String| line.split(' ').map(|word| word.trim_matches(['\'', '"']).to_owned()).collect();
    command_lines(program).iter().map(words).collect()
}

#[test]
fn weir_takes_every_command_that_the_manual_shows_and_every_script_exists() {
    for words in commands("weir ") {
        run(Weir::command(&[]).args(&words[1..]).arg("--help"), "").success();
    }
    for words in commands("scripts/") {
        assert!(repo(&words[0]).is_file(), "{words:?}");
    }
}

#[test]
fn the_chart_takes_every_setting_and_the_server_every_manifest_that_the_manual_shows() {
    let template = ["template", "weir", "charts/weir"];
    for words in commands("helm ") {
        let settings = words.windows(2).filter(|pair| pair[0] == "--set").flatten();
        run(kube().tool("helm").args(template).args(settings), "").success();
    }
    let namespace = Namespace::create(kube(), "manual");
    let (manifests, others): (Vec<_>, Vec<_>) =
        blocks("yaml").into_iter().partition(|yaml| yaml.contains("kind: FlinkAutoscaler"));
    assert!(!manifests.is_empty());
    for manifest in manifests {
        kube().apply(namespace.name, &manifest).success();
    }
    let defaults = fs::read_to_string(repo("charts/weir/values.yaml")).unwrap();
    for values in others.iter().filter(|yaml| defaults.contains(&format!("\n{}\n", yaml.lines().next().unwrap()))) {
        run(kube().tool("helm").args(template).args(["--values", "-"]), values).success();
    }
}

#[test]
fn the_server_takes_every_kubectl_command_that_the_manual_shows() {
    let (namespace, dir) = (Namespace::create(kube(), "manual-commands"), scratch("manual"));
    std::os::unix::fs::symlink(repo("examples"), dir.join("examples")).unwrap();
    fs::write(dir.join("slack-url.txt"), "https://slack.invalid/hook").unwrap();
    namespace.kubectl(&["apply", "--filename", repo("examples/flink-deployment.yaml").to_str().unwrap()]);
    let kubectl = kube().tool("kubectl");
    for line in command_lines("kubectl ") {
        // No pod runs here, so a command that needs one is only parsed, as is one that never ends, or that would
        // pause the jobs of other tests.
        let is_run = ["port-forward", " logs ", " edit ", " scale ", "--watch", "--all "]
            .iter()
            .all(|part| !line.contains(part));
        // The last namespace is the one that counts.
        let script = format!(r#"kubectl() {{ "$0" "$@" -n $NS {}; }}; {line}"#, if is_run { "" } else { "--help" });
        let mut shell = Command::new("bash");
        shell.args(["-uc", &script]).arg(kubectl.get_program()).current_dir(&dir);
        shell.envs(kubectl.get_envs().filter_map(|(name, value)| Some((name, value?))));
        run(shell.envs([("NS", namespace.name), ("NAME", "orders"), ("SERVICE", "orders-rest")]), "").success();
    }
}

#[test]
fn every_link_within_the_project_leads_to_a_file_and_a_heading() {
    let anchor = |line: &str| -> Option<String> {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(title.chars().filter(|letter| letter.is_alphanumeric() || *letter == '-').collect())
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().filter_map(anchor).any(|found| found == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", page.display());
        }
    }
}
