//! Runs the `gpuplan` commands and the TOML blocks of the README and the docs, each page in a
//! folder of its own. `manual.toml` says where the files that they name come from.

use std::process::Command;

use rayon::prelude::*;
use toml::{Table, Value};

use crate::lab::*;
use crate::schema;

/// The keys under which a fragment may be meant to stand, in the `study.toml` of `manual.toml`.
const PLACES: [&str; 7] = [
    "",
    "services.chat",
    "jobs.work",
    "designs.a",
    "designs.a.pools.main",
    "designs.a.deploy.chat",
    "designs.a.scheduler",
];
/// The examples replay one row in so many of their traces, since `size` takes minutes on all of
/// them in a dev build.
const THINNING: usize = 40;

enum Example {
    Command(String),
    /// A command that is named in a sentence, or has a placeholder.
    Mention(String),
    Toml(String),
}

fn commands(block: &str) -> Vec<Example> {
    let command = |line: &str| {
        let line = line
            .trim()
            .trim_start_matches("$ ")
            .replace("cargo run --release -- ", "gpuplan ");
        line.starts_with("gpuplan ")
            .then_some(Example::Command(line))
    };
    block
        .replace("\\\n", " ")
        .lines()
        .filter_map(command)
        .collect()
}

fn in_sentence(code: &str) -> Option<Example> {
    let code = code.replace('\n', " ");
    let arguments: Vec<&str> = code.strip_prefix("gpuplan ")?.split(' ').skip(1).collect();
    let is_whole = arguments.iter().any(|word| !word.starts_with('-'))
        && !arguments
            .iter()
            .any(|word| word.starts_with(char::is_uppercase));
    Some(if is_whole {
        Example::Command(code)
    } else {
        Example::Mention(code)
    })
}

fn examples(page: &str) -> Vec<Example> {
    let in_part =
        |(index, part): (usize, &str)| match part.split_once('\n').filter(|_| index % 2 == 1) {
            None => part
                .split('`')
                .skip(1)
                .step_by(2)
                .filter_map(in_sentence)
                .collect(),
            Some(("toml", block)) => vec![Example::Toml(block.to_owned())],
            Some((_, block)) => commands(block),
        };
    page.split("```").enumerate().flat_map(in_part).collect()
}

/// Tables are merged, but a trace replaces the one that was there.
fn merge(into: &mut Table, fragment: Table) {
    for (key, value) in fragment {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) if key != "trace" => merge(inner, more),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

struct Reader {
    lab: Lab,
    /// By the name that the page gives a file.
    sources: Table,
    /// The last whole study that the page showed.
    study: Option<Table>,
}

impl Reader {
    fn new(sources: Table) -> Self {
        let lab = Lab::new();
        for path in [files("configs/*"), files("traces/*")].concat() {
            let name = path.strip_prefix(in_repository("")).unwrap();
            let text = std::fs::read_to_string(&path).unwrap();
            let step = if name.starts_with("traces") && text.lines().count() > 1000 {
                THINNING
            } else {
                1
            };
            let rows = text
                .split_inclusive('\n')
                .enumerate()
                .filter(|(at, _)| *at < 3 || at % step == 0);
            lab.write(name, rows.map(|(_, row)| row).collect::<String>());
        }
        Self {
            lab,
            sources,
            study: None,
        }
    }

    /// Makes the files that `text` names as input, unless they are there.
    fn stock(&mut self, text: &str) {
        let words: Vec<&str> = text
            .split(|c: char| c.is_whitespace() || "'\"=,[]{}".contains(c))
            .collect();
        let inputs = words
            .iter()
            .zip([""].iter().chain(&words))
            .filter(|(_, before)| !["-o", ">"].contains(before));
        let patterns = inputs.filter_map(|(word, _)| glob::Pattern::new(word).ok());
        for pattern in patterns.filter(|pattern| pattern.as_str() != "*") {
            for (name, source) in self.sources.clone() {
                if pattern.matches(&name) && !self.lab.path().join(&name).exists() {
                    self.make(&name, source.as_str().unwrap());
                }
            }
        }
    }

    fn make(&mut self, name: &str, source: &str) {
        if let Some(command) = source.strip_prefix("$ ") {
            self.stock(&command.replace(name, ""));
            let said = self.shell(command);
            assert!(said.code == Some(0), "{command}: {}", said.errors);
        } else if source.contains('\n') {
            self.lab.write(name, source);
            self.stock(source);
        } else {
            let bytes = std::fs::read(in_repository(source))
                .unwrap_or_else(|error| panic!("{source}: {error}"));
            self.lab.write(name, bytes);
        }
    }

    fn shell(&self, line: &str) -> Said {
        // With no PATH, `--on slurm` cannot reach a real cluster.
        let path = if line.contains("--on ") {
            "PATH=/nowhere"
        } else {
            ""
        };
        let script = format!("gpuplan() {{ {path} \"$0\" \"$@\"; }}; {line}");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_gpuplan")])
            .current_dir(self.lab.path());
        Said::by(shell.env("HOME", self.lab.path()))
    }

    fn mention(&self, line: &str) -> Result<(), String> {
        let mut words = line.split(" #").next().unwrap().split_whitespace().skip(1);
        let help = self.lab.say(&format!("{} --help", words.next().unwrap()));
        let mut options = words
            .filter(|word| word.starts_with("--"))
            .filter_map(|word| word.split('=').next());
        match options.find(|option| !help.out.contains(option)) {
            Some(option) => Err(format!("there is no {option}")),
            None if help.code == Some(0) => Ok(()),
            None => Err(help.errors),
        }
    }

    fn command(&mut self, line: &str) -> Result<(), String> {
        let own = [" | ", " || "]
            .iter()
            .fold(line, |line, joint| line.split(joint).next().unwrap());
        self.stock(own.split(" #").next().unwrap());
        self.mention(own)?;
        let said = self.shell(own);
        let is_as_told = said.code == Some(0)
            || said.code == Some(1) && line.contains(" || ")
            || line.contains("--on slurm") && said.refuses(&["a node that can submit jobs"]);
        if is_as_told {
            Ok(())
        } else {
            Err(format!("exit code {:?}\n{}", said.code, said.errors))
        }
    }

    fn run(&mut self, study: &Table) -> Result<(), String> {
        let text = study.to_string();
        schema::validate(&text)?;
        self.stock(&text);

        self.lab.write("block.toml", text);
        let run = self.lab.say("run block.toml --json");
        // Only a search can fill in a count.
        let is_open = run.refuses(&["gpuplan size"]);
        let said = if is_open {
            self.lab.say("size block.toml --json --quick")
        } else {
            run
        };
        if said.code == Some(0) {
            Ok(())
        } else {
            Err(said.errors)
        }
    }

    fn fragment(&mut self, fragment: &str) -> Result<(), String> {
        let usual: Table = self.sources["study.toml"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let mut faults = Vec::new();
        let own = self.study.clone().map(|study| (study, ""));
        for (mut study, place) in own
            .into_iter()
            .chain(PLACES.map(|place| (usual.clone(), place)))
        {
            let heading = if place.is_empty() {
                String::new()
            } else {
                format!("[{place}]\n")
            };
            merge(
                &mut study,
                (heading + fragment)
                    .parse()
                    .map_err(|error: toml::de::Error| error.to_string())?,
            );
            match self.run(&study) {
                Ok(()) => return Ok(()),
                Err(fault) => faults.push(format!("under [{place}]: {fault}")),
            }
        }
        Err(faults.join("\n"))
    }

    /// A block whose first line is `# NAME.toml` becomes that file, and any other whole study
    /// `study.toml`.
    fn toml(&mut self, block: &str) -> Result<(), String> {
        let heading = block
            .trim()
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "));
        let named = heading.filter(|name| name.ends_with(".toml"));
        if let Some(name) = named {
            self.lab.write(name, block);
        }
        match block.parse::<Table>() {
            Ok(study) if study.contains_key("version") => {
                self.lab.write(named.unwrap_or("study.toml"), block);
                self.study = Some(study.clone());
                self.run(&study)
            }
            Ok(_) => self.fragment(block),
            // It repeats a key, to show one form on each line.
            Err(_) => block
                .trim()
                .lines()
                .try_for_each(|line| self.fragment(line)),
        }
    }

    fn faults(mut self, page: &str) -> Vec<String> {
        let fault = |example: Example| {
            let (text, outcome) = match &example {
                Example::Command(line) => (line, self.command(line)),
                Example::Mention(line) => (line, self.mention(line)),
                Example::Toml(block) => (block, self.toml(block)),
            };
            outcome.err().map(|fault| format!("{text}\n{fault}"))
        };
        examples(page).into_iter().filter_map(fault).collect()
    }
}

fn faults_in(name: &str, page: &str) -> Vec<String> {
    let all: Table = std::fs::read_to_string(in_repository("tests/studies/manual.toml"))
        .unwrap()
        .parse()
        .unwrap();
    let sources = ["everywhere", name]
        .into_iter()
        .filter_map(|part| all.get(part)?.as_table().cloned())
        .flatten();
    Reader::new(sources.collect())
        .faults(page)
        .iter()
        .map(|fault| format!("{name}: {fault}"))
        .collect()
}

struct Page {
    name: String,
    text: String,
}

impl Page {
    fn all() -> Vec<Self> {
        let read = |path: &std::path::PathBuf| Self {
            name: path
                .strip_prefix(in_repository(""))
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned(),
            text: std::fs::read_to_string(path).unwrap(),
        };
        [files("README.md"), files("docs/**/*.md")]
            .concat()
            .iter()
            .map(read)
            .collect()
    }

    fn needs_browser(&self) -> bool {
        let prints_pdf = |example: &Example| matches!(example, Example::Command(line) if line.contains(" --pdf"));
        examples(&self.text).iter().any(prints_pdf)
    }
}

#[track_caller]
fn assert_pages_run(is_chosen: fn(&Page) -> bool) {
    let pages: Vec<Page> = Page::all().into_iter().filter(is_chosen).collect();
    assert!(!pages.is_empty(), "no page was chosen");
    let faults: Vec<String> = pages
        .par_iter()
        .flat_map(|page| faults_in(&page.name, &page.text))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn every_self_contained_page_of_the_manual_runs() {
    assert_pages_run(|page| !page.needs_browser());
}

#[test]
#[ignore = "needs chromium"]
fn every_page_that_prints_a_pdf_runs() {
    assert_pages_run(Page::needs_browser);
}

#[test]
fn mistakes_in_a_page_are_found() {
    let page = "Use `gpuplan run --fast`, or `gpuplan catalog mig t4`.
```console\n$ gpuplan profile \\\n  absent.csv\n$ gpuplan profile sacct.txt\n```
```toml\nroutng = 'weighted'\n```\n```toml\nrouting = 'weighted'\n```";
    let faults = faults_in("page", page);
    let causes = ["--fast", "no MIG", "absent.csv", "routng"];
    assert!(
        faults.len() == 4
            && faults
                .iter()
                .zip(causes)
                .all(|(fault, cause)| fault.contains(cause)),
        "{faults:#?}"
    );
}
