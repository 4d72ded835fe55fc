//! Modules depend one way, in the order that docs/architecture.md lists them.

use std::collections::{BTreeMap, BTreeSet};

use crate::lab::*;

/// Such as `["search", "size"]`.
type Module = Vec<String>;

/// Each file under `src/`, without its comments and tests.
struct Sources(BTreeMap<Module, String>);

impl Sources {
    fn read() -> Self {
        let mut sources = BTreeMap::new();
        for path in files("src/**/*.rs") {
            let name = path
                .strip_prefix(in_repository("src"))
                .unwrap()
                .with_extension("");
            let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
            let module: Module = parts
                .filter(|part| part != "mod" && part != "lib")
                .collect();
            let text = std::fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<&str> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            if !module
                .iter()
                .any(|part| part.ends_with("tests") || part == "main")
            {
                sources.insert(module, code.join("\n"));
            }
        }
        Self(sources)
    }

    /// The file that defines what `path` names, through any re-exports. None for another crate's.
    fn definition(&self, from: &[String], path: &[String]) -> Option<Module> {
        let mut module = from.to_vec();
        for (place, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if place == 0 => return None,
                _ => return Some(self.origin(&module, name).unwrap_or(module)),
            }
        }
        Some(module)
    }

    /// Where a module has a name from, if it imports it.
    fn origin(&self, module: &[String], name: &str) -> Option<Module> {
        imports(&self.0[module])
            .into_iter()
            .find_map(|path| match path.last()?.as_str() {
                "*" => self
                    .definition(module, &path[..path.len() - 1])
                    .filter(|source| defines(&self.0[source], name)),
                last if last == name => self.definition(module, &path),
                _ => None,
            })
    }

    fn uses(&self, module: &Module) -> BTreeSet<Module> {
        let code = &self.0[module];
        let words = code.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
        let in_place = words
            .filter(|word| word.contains("::") && !word.ends_with("::"))
            .map(segments);
        let paths = imports(code).into_iter().chain(in_place);
        paths
            .filter_map(|path| self.definition(module, &path))
            .collect()
    }
}

fn defines(code: &str, name: &str) -> bool {
    let words: Vec<&str> = code
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .collect();
    words.windows(2).any(|pair| {
        ["struct", "enum", "fn", "const", "type", "trait"].contains(&pair[0]) && pair[1] == name
    })
}

fn segments(path: &str) -> Vec<String> {
    let path = path.split(" as ").next().unwrap_or(path);
    path.split("::")
        .map(|name| name.trim().to_owned())
        .collect()
}

/// Every path in a `use`, with its braces written out.
fn imports(code: &str) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for (start, _) in code.match_indices("use ") {
        let before = code[..start].rsplit('\n').next().unwrap().trim();
        if !before.is_empty() && !before.starts_with("pub") {
            continue;
        }
        let statement = code[start + "use ".len()..]
            .split_inclusive(';')
            .next()
            .unwrap();
        let mut prefixes = Vec::new();
        for piece in statement.split_inclusive(['{', '}', ',', ';']) {
            let (text, mark) = piece.split_at(piece.len() - 1);
            if mark == "{" {
                prefixes.push(text.trim());
            } else if !text.trim().is_empty() {
                paths.push(segments(&(prefixes.concat() + text.trim())));
            }
            if mark == "}" {
                prefixes.pop();
            }
        }
    }
    paths
}

fn documented_order() -> Vec<String> {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| `src/` |"))
        .skip(2);
    let first_cells = table.map_while(|row| row.split('|').nth(1));
    first_cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(str::to_owned)
        .collect()
}

#[test]
fn module_uses_only_those_listed_before_it() {
    let (sources, order) = (Sources::read(), documented_order());
    let place = |name: &String| {
        order
            .iter()
            .position(|listed| listed == name)
            .unwrap_or_else(|| panic!("{name} is not listed"))
    };
    for module in sources.0.keys().filter(|module| !module.is_empty()) {
        for used in sources.uses(module).iter().filter(|used| !used.is_empty()) {
            assert!(
                place(&used[0]) <= place(&module[0]),
                "{module:?} uses {used:?}"
            );
        }
    }
    for name in &order {
        assert!(
            sources.0.contains_key(std::slice::from_ref(name)),
            "{name} is listed, but does not exist"
        );
    }
}

#[test]
fn files_have_no_cycles_but_between_a_module_and_its_children() {
    let sources = Sources::read();
    let mut uses: BTreeMap<&Module, BTreeSet<Module>> = BTreeMap::new();
    for module in sources.0.keys() {
        let is_kin = |other: &Module| other.starts_with(module) || module.starts_with(other);
        uses.insert(
            module,
            sources
                .uses(module)
                .into_iter()
                .filter(|used| !is_kin(used))
                .collect(),
        );
    }
    assert!(
        uses[&segments("search::sweep")].contains(&segments("evaluate::planner")),
        "re-exports are followed"
    );
    // A file in a cycle both uses and is used by another that is in one.
    loop {
        let left = uses.clone();
        uses.retain(|module, used| {
            used.iter().any(|other| left.contains_key(other))
                && left.values().any(|other| other.contains(*module))
        });
        if uses.len() == left.len() {
            break;
        }
    }
    assert!(
        uses.is_empty(),
        "these files use each other: {:?}",
        uses.keys()
    );
}

#[test]
fn every_simulation_goes_through_the_evaluator() {
    let sources = Sources::read();
    let callers = sources.0.iter().filter(|(module, code)| {
        let is_imported = imports(code)
            .iter()
            .any(|path| path.last().is_some_and(|name| name == "simulate"));
        !module.starts_with(&segments("sim")) && (is_imported || code.contains("sim::simulate"))
    });
    let callers: Vec<String> = callers.map(|(module, _)| module.join("::")).collect();
    assert_eq!(callers, ["evaluate::store"]);
}
