//! Names the first stage of the built-in compiler that breaks a run.
//!
//! Legal IR can be interpreted, and the verifiers prove the stages from scheduling to frame layout. Nothing can run
//! the selected code, so selection is what is left once the stages around it are cleared.

use affirm_backend::{Compiler, Error, Options, Verify};

use crate::case::Case;
use crate::compare::{Oracle, check_rewrite};
use crate::invocation::{Invocation, Limits};
use crate::reach::Listing;
use crate::verdict::Verdict;

/// The dump name of the first stage that breaks `invocation`, and the evidence.
pub(crate) fn first_wrong_stage(
    oracle: &mut Oracle,
    case: &Case,
    invocation: &Invocation,
    limits: Limits,
) -> Option<(&'static str, String)> {
    let (module, invocations) = (&case.module, std::slice::from_ref(invocation));
    let options = Options { verify: Verify::Assert, ..case.flags.options().ok()? };
    let compiler = || Compiler::new(module.arch, &options).ok();
    let legal = compiler()?.legalized(module).map(|legal| check_rewrite(module, &legal, invocations, limits));
    if matches!(legal, Ok(Verdict::Failed(_))) {
        return Some(("legal", "the legalised IR is wrong when it is interpreted".into()));
    }
    let listing = Listing::new(module.arch);
    let plain = match compiler()?.with_observer(&listing).without_polish().object(module) {
        Ok(output) => output.bytes,
        Err(Error::Violation(violation)) => return Some((violation.stage, format!("it breaks {}", violation.rule))),
        Err(_) => return None,
    };
    if oracle.check(module, &plain, invocations) == Verdict::Agreed {
        return Some(("final", "the code is right without peepholes and filled delay slots".into()));
    }
    if !matches!(legal, Ok(Verdict::Agreed)) {
        return Some(("legal", "or else `prepared`, since the legalised IR cannot be compared".into()));
    }
    let isa = affirm_backend::target::for_arch(module.arch).isa();
    let rows: Vec<_> = listing.executed(module, oracle.emulator(module.arch)).map(|row| isa.row(row).name).collect();
    let evidence = format!(
        "the legalised IR is right, the verifiers pass, and the peepholes make no difference.\n\
         If the selected code is right, look at the lowering, table rows and encoding of {}",
        rows.join(", ")
    );
    Some(("prepared", evidence))
}
