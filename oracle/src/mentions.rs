//! Where one definition names another.

use affirm_backend::ir::{Definition, Op, Place, Symbol, SymbolData};

fn place_symbol(place: &mut Place) -> &mut Symbol {
    let (Place::Symbol(symbol) | Place::Label(symbol, _)) = place;
    symbol
}

/// Visits each mention of a symbol in a definition.
pub fn mentions(data: &mut SymbolData, mut visit: impl FnMut(&mut Symbol)) {
    match &mut data.definition {
        Definition::Alias(symbol, _) => visit(symbol),
        Definition::Variable(variable) => {
            let words = variable.initializer.iter_mut().flat_map(|initializer| &mut initializer.addresses);
            words
                .flat_map(|word| [Some(&mut word.target), word.base.as_mut()])
                .flatten()
                .map(place_symbol)
                .for_each(visit);
        }
        Definition::Function(function) => {
            for inst in function.values.values_mut() {
                if let Op::Address(symbol, _) = &mut inst.op {
                    visit(symbol);
                }
            }
        }
    }
}
