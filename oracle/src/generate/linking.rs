//! How a program is linked: where it may be loaded, which symbols may be replaced, and which are thread-local.

use affirm_backend::ir::{Definition, Intrinsic, Op, RelocationModel, Symbol, ThreadModel, Type, Value, Visibility};

use super::Program;
use super::body::Body;
use crate::dice::Dice;

impl Program {
    /// Makes some variables thread-local. The first is not, since tables and constants hold its address.
    pub fn draw_thread_locals(&mut self, dice: &mut Dice) {
        for region in &self.variables[1..] {
            let data = &mut self.module.symbols[region.base];
            if let Definition::Variable(variable) = &mut data.definition
                && dice.below(6) == 1
            {
                variable.thread_local = true;
                let general = ThreadModel::GeneralDynamic;
                data.thread_model = dice.pick(&[general, general, ThreadModel::InitialExec, ThreadModel::LocalExec]);
            }
        }
    }

    /// Draws the relocation model, and what goes with it for each symbol and function.
    pub fn draw_linking(&mut self, dice: &mut Dice) {
        use RelocationModel::{Pic, Pie, Static};
        let (model, protects) = (dice.pick(&[Static, Static, Static, Pie, Pic]), dice.below(6) == 1);
        self.module.relocation = model;
        for data in self.module.symbols.values_mut() {
            let is_defined = data.is_defined();
            if is_defined && !data.linkage.is_local() && dice.below(4) == 1 {
                data.visibility = Visibility::Hidden;
            }
            let is_bound = data.linkage.is_local() || data.visibility == Visibility::Hidden;
            data.dso_local = is_bound || model == Static || model == Pie && is_defined;
            if let Definition::Function(function) = &mut data.definition {
                function.attributes.stack_protector = protects && is_defined && !dice.one_in(3);
            }
        }
    }
}

impl Body<'_, '_> {
    /// The address that a variable has in the running thread.
    pub fn variable_address(&mut self, variable: Symbol) -> Value {
        let address = self.address_of(variable, 0);
        if !self.program.module.is_thread_local(variable) {
            return address;
        }
        self.emit(Op::Intrinsic(Intrinsic::ThreadLocalAddress), Type::Ptr, &[address])
    }
}
