//! Imports run one way: no module of either crate needs itself by way of others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each module at a crate's root, those that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// The code of a file or folder, without comments and tests.
fn code(path: &Path) -> String {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let lines = text.split_inclusive('\n').take_while(|line| !line.starts_with("mod tests {"));
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn imports(source: &Path) -> Imports {
    let mut imports = Imports::new();
    for path in fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path()) {
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap(), code(&path));
        let names = code.split("crate::").skip(1).flat_map(|rest| rest.split([':', ';', '(']).next());
        imports.entry(module.into()).or_default().extend(names.filter(|name| *name != module).map(String::from));
    }
    imports
}

/// The modules that are left once all that rest on no cycle are taken away.
fn tangled(mut imports: Imports) -> Vec<String> {
    while let Some((lowest, _)) = imports.iter().find(|(_, names)| names.iter().all(|it| !imports.contains_key(it))) {
        imports.remove(&lowest.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn imports_run_one_way() {
    for (source, lower, upper) in [("backend/src", "ir", "select"), ("oracle/src", "value", "judge")] {
        let mut imports = imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(source));
        assert_eq!(tangled(imports.clone()), [""; 0], "{imports:#?}");
        imports.get_mut(lower).unwrap().insert(upper.into());
        assert!(tangled(imports).contains(&lower.into()));
    }
}
