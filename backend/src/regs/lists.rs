//! Reads the register lists of `--reg-use` and `--reg-exclude`.

use smallvec::SmallVec;

use super::{Bank, Class, Reg};

/// An item of a list: `reg` or `class:reg`.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub class: Option<Class>,
    pub reg: Reg,
}

/// Reads the list of `option`, and adds a line to `complaints` for each item that names no register.
pub(super) fn read(bank: &Bank, option: &str, list: &[String], complaints: &mut Vec<String>) -> Vec<Item> {
    let mut items = Vec::new();
    for text in list.iter().flat_map(|items| items.split([',', '\n'])).map(str::trim).filter(|text| !text.is_empty()) {
        match read_item(bank, text) {
            Ok(item) => items.push(item),
            Err(complaint) => complaints.push(format!("{option}: {complaint}")),
        }
    }
    items
}

fn read_item(bank: &Bank, text: &str) -> Result<Item, String> {
    let words: SmallVec<[&str; 2]> = text.split(':').map(|word| word.trim().trim_start_matches(['%', '$'])).collect();
    if let Some(reg) = find_register(bank, &words) {
        return Ok(Item { class: None, reg });
    }
    let Some(class) = bank.find_class(words[0]).filter(|_| words.len() > 1) else {
        if words.len() > 1 && bank.find(words[0]).is_none() {
            let classes = bank.classes().map(|class| bank.class(class).name);
            return Err(unknown("class", words[0], classes));
        }
        return Err(unknown("register", &words.join(":"), bank.regs().flat_map(|reg| bank.names(reg))));
    };
    let data = bank.class(class);
    match find_register(bank, &words[1..]) {
        Some(reg) if bank.contains(class, reg) => Ok(Item { class: Some(class), reg }),
        Some(reg) => Err(format!("`{}` is not in class `{}`", bank.name(reg), data.name)),
        None => Err(unknown("register", &words[1..].join(":"), data.members.iter().flat_map(|&reg| bank.names(reg)))),
    }
}

/// The register of that name, or else the tuple that is made of the registers of those names.
fn find_register(bank: &Bank, words: &[&str]) -> Option<Reg> {
    if let [name] = words {
        return bank.find(name);
    }
    bank.find(&words.join(":")).or_else(|| {
        let parts: Vec<Reg> = words.iter().map(|word| bank.find(word)).collect::<Option<_>>()?;
        bank.super_registers(parts[0]).iter().copied().find(|&tuple| bank.direct_sub_registers(tuple) == parts)
    })
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    match crate::error::nearest(&name.to_ascii_lowercase(), known) {
        Some(known) => format!("unknown {what} `{name}`; did you mean `{known}`?"),
        _ => format!("unknown {what} `{name}`; --print-regs lists the names"),
    }
}
