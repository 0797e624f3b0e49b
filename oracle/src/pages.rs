//! The pages that show a failing case stage by stage.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use affirm_backend::dump::Dump;
use affirm_backend::{Compiler, Error};

use crate::case::Case;
use crate::fault::{Fault, FaultKind};
use crate::judge::guarded;
use crate::save::save;

/// The ending of each page's file, and its HTML.
pub(crate) type Pages = Vec<(String, String)>;

/// A page for each function of a case that was read from `text`, with that of the function most likely at fault first.
pub(crate) fn render(case: &Case, text: &str, fault: &Fault) -> Pages {
    let dumps = Mutex::new(Vec::new());
    let keep = |dump: Dump| dumps.lock().unwrap_or_else(PoisonError::into_inner).push(dump);
    // The failure is known already, and the dumps arrive however the compilation ends.
    _ = guarded(|| {
        let options = case.flags.options().map_err(Error::Usage)?;
        Ok(Compiler::new(case.module.arch, &options)?.with_dumper(&keep).object(&case.module)?)
    });
    let mut dumps = dumps.into_inner().unwrap_or_else(PoisonError::into_inner);
    let entered = case.runs.get(fault.run.unwrap_or(0)).map(|run| run.invocation.function);
    dumps.sort_by_key(|dump| (!dump.is_faulty(), Some(dump.symbol()) != entered));
    let page = |(index, mut dump): (usize, Dump)| {
        if fault.kind != FaultKind::Verifier || !dump.is_faulty() {
            dump.remark(fault.to_string());
        }
        (if index == 0 { "html".into() } else { format!("{}.html", dump.file_stem()) }, dump.page(text))
    };
    dumps.into_iter().enumerate().map(page).collect()
}

/// Writes pages beside their case's file, and gives the path of the first.
pub(crate) fn save_beside(file: &Path, pages: &Pages) -> Result<Option<PathBuf>, String> {
    let base = if file.extension().is_some_and(|it| it == "ll") { file.with_extension("") } else { file.into() };
    pages.iter().try_for_each(|(ending, page)| save(&base.with_added_extension(ending), page))?;
    Ok(pages.first().map(|page| base.with_added_extension(&page.0)))
}
