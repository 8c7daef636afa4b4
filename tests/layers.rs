//! Checks the architecture by parsing `src/`: imports point down the layers, no files import each other in a cycle,
//! and only the command line deals with the user.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// Any module but `science` may import these.
const FOUNDATION: [&str; 5] = ["cancel", "error", "monitor", "system", "text"];

/// Each top-level module, and what else it may import.
const LAYERS: [(&str, &[&str]); 15] = [
    ("science", &[]),
    ("model", &["science"]),
    ("input", &["model", "science"]),
    ("format", &["science"]),
    ("boinc", &["format"]),
    ("screen", &["frontend", "science"]),
    ("engine", &["screen", "science"]),
    ("frontend", &["input", "model", "science"]),
    ("refine", &["frontend", "input", "model", "science"]),
    ("report", &["format", "input", "model", "science"]),
    ("unit", &["engine", "report", "format", "screen", "model", "science"]),
    ("pipeline", &["unit", "engine", "report", "refine", "frontend", "format", "input", "screen", "model", "science"]),
    ("survey", &["pipeline", "engine", "report", "refine", "frontend", "format", "input", "model", "science"]),
    (
        "cli",
        &["survey", "pipeline", "unit", "boinc", "engine", "report", "format", "input", "screen", "model", "science"],
    ),
    ("fuzz", &["boinc", "format", "input", "science"]),
];

/// The segments of a path, such as `["engine", "run"]`. The crate's root has none.
type Segments = Vec<String>;

/// One source file.
#[derive(Default)]
struct Module {
    text: String,
    /// Every path that it mentions, outside its tests.
    paths: Vec<Segments>,
    /// The paths that it re-exports, which do not count as its imports.
    exports: Vec<Segments>,
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        let list = if matches!(item.vis, Visibility::Inherited) { &mut self.paths } else { &mut self.exports };
        flatten(&item.tree, Vec::new(), list);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// The path in `pub(in path)` is no import.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }
}

/// Adds each whole path of a `use` tree to `paths`.
fn flatten(tree: &UseTree, mut prefix: Segments, paths: &mut Vec<Segments>) {
    match tree {
        UseTree::Path(path) => {
            prefix.push(path.ident.to_string());
            flatten(&path.tree, prefix, paths);
        }
        UseTree::Group(group) => group.items.iter().for_each(|tree| flatten(tree, prefix.clone(), paths)),
        UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
            prefix.extend((ident != "self").then(|| ident.to_string()));
            paths.push(prefix);
        }
        UseTree::Glob(_) => paths.push(prefix),
    }
}

/// Parses a file, or every file below a folder, except tests and `main.rs`.
fn read_modules(path: &Path, name: Segments, modules: &mut BTreeMap<Segments, Module>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
            match entry.file_stem().unwrap().to_str().unwrap() {
                "tests" | "testing" | "main" => {}
                "mod" | "lib" => read_modules(&entry, name.clone(), modules),
                stem => read_modules(&entry, [&name[..], &[stem.into()]].concat(), modules),
            }
        }
    } else if path.extension().unwrap() == "rs" {
        let mut module = Module { text: fs::read_to_string(path).unwrap(), ..Module::default() };
        module.visit_file(&syn::parse_file(&module.text).unwrap());
        modules.insert(name, module);
    }
}

fn all_modules() -> BTreeMap<Segments, Module> {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut modules);
    modules
}

/// The file that defines what `path` names, seen from module `from` and following re-exports. For an item of another
/// crate it is `from` itself.
fn defining_module(modules: &BTreeMap<Segments, Module>, from: &[String], path: &[String]) -> Segments {
    let Some((first, rest)) = path.split_first() else { return from.into() };
    match first.as_str() {
        "crate" => return defining_module(modules, &[], rest),
        "super" => return defining_module(modules, &from[..from.len() - 1], rest),
        _ => {}
    }
    let mut exports_of_name = modules[from].exports.iter().filter(|export| export.last() == Some(first));
    let child = [from, std::slice::from_ref(first)].concat();
    // A function may be re-exported under the name of a child module. A path that ends there means the function.
    let ends_at_export = rest.is_empty() && exports_of_name.clone().next().is_some();
    if modules.contains_key(&child) && !ends_at_export {
        return defining_module(modules, &child, rest);
    }
    match exports_of_name.find(|export| export.len() > 1) {
        Some(export) => defining_module(modules, from, export),
        None => from.into(),
    }
}

/// For each file, the other files that it uses.
fn imports() -> BTreeMap<Segments, BTreeSet<Segments>> {
    let modules = all_modules();
    let mut imports = BTreeMap::new();
    for (name, module) in &modules {
        let definers = module.paths.iter().map(|path| defining_module(&modules, name, path));
        imports.insert(name.clone(), definers.filter(|definer| definer != name).collect());
    }
    imports
}

#[test]
fn imports_point_down_the_layers() {
    let imports = imports();
    assert!(imports[&["engine", "run"].map(String::from)[..]].contains(&["screen", "request"].map(String::from)[..]));
    for (name, imported) in imports.iter().filter(|(name, _)| !name.is_empty()) {
        let allowed = LAYERS.iter().find(|(layer, _)| *layer == name[0]).map_or(&[][..], |(_, allowed)| allowed);
        for layer in imported.iter().map(|import| import.first().map_or("the root", String::as_str)) {
            let is_plumbing = FOUNDATION.contains(&layer) && name[0] != "science";
            assert!(layer == name[0] || is_plumbing || allowed.contains(&layer), "{} imports {layer}", name.join("::"));
        }
    }
}

#[test]
fn no_file_imports_itself_by_way_of_others() {
    let mut left = imports();
    // Whatever imports nothing that is left, or is imported by nothing that is left, is on no cycle.
    loop {
        let before = left.clone();
        left.retain(|name, imported| {
            imported.iter().any(|import| before.contains_key(import))
                && before.values().any(|theirs| theirs.contains(name))
        });
        if left.len() == before.len() {
            break;
        }
    }
    let Some(start) = left.keys().next() else { return };
    // Every file that is left imports another, so a walk of as many steps as there are files ends up on a cycle.
    let walk = std::iter::successors(Some(start), |name| left[*name].iter().find(|import| left.contains_key(*import)));
    let mut seen = BTreeSet::new();
    let cycle = walk.skip(left.len()).take_while(|name| seen.insert(*name)).map(|name| name.join("::"));
    panic!("a cycle: {:?}", cycle.collect::<Vec<_>>());
}

#[test]
fn only_the_command_line_knows_flags_prints_exits_or_keeps_global_state() {
    let forbidden = [
        "clap",
        "indicatif",
        "ctrlc",
        "simplelog",
        "println!",
        "print!",
        "exit(",
        "build_global",
        "leak(",
        "\"--",
        " --",
    ];
    for (name, module) in
        all_modules().iter().filter(|(name, _)| !name.is_empty() && !["cli", "system"].contains(&&*name[0]))
    {
        for line in module.text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let found = forbidden.iter().find(|word| line.replace("-->", "").contains(*word));
            assert!(found.is_none(), "{} has {found:?}: {line}", name.join("::"));
        }
    }
}
