//! Control flow without structure: random graphs, and jumps to the addresses of labels.

use affirm_backend::ir::{BinaryOp, Block, IntCond, Op, Place, Type, Value};

use super::body::Body;
use super::control::Join;
use super::profile::Profile;

impl Body<'_, '_> {
    /// A random graph, often irreducible. Each node spends fuel, and with none left leads out.
    pub fn tangle(&mut self) {
        let (exit, fuel) = (self.open(), self.dice.within(2..=6));
        let mut nodes = vec![self.join(&[Type::I32])];
        let types: Vec<_> = nodes[0].phis.iter().map(|&phi| self.ty(phi)).collect();
        nodes.extend((0..self.dice.within(1..=3)).map(|_| self.join_of(&types, 1)));
        let first_fuel = self.word(fuel);
        self.scatter(&mut nodes, 0, first_fuel);
        let scope = self.scope();
        self.repeats *= fuel;
        for index in 0..nodes.len() {
            self.enter(&nodes[index]);
            self.nested();
            let fuel = self.immediate(BinaryOp::Sub, nodes[index].phis[0], 1u32);
            let again = self.compare_with(IntCond::Sgt, fuel, 0);
            let (next, way_out) = ((index + 1) % nodes.len(), self.exit_edge(exit));
            let dispatch = self.dice.one_in(2).then(|| self.function.add_block());
            let onward = dispatch.unwrap_or_else(|| self.edge(&mut nodes[next], &[fuel]));
            self.settle(scope);
            self.terminate(Op::Branch, &[again], &[onward, way_out]);
            if let Some(dispatch) = dispatch {
                self.block = dispatch;
                self.scatter(&mut nodes, next, fuel);
            }
            self.forget(scope);
        }
        self.repeats /= fuel;
        nodes.iter().for_each(|node| self.seal(node));
        self.close(scope);
    }

    /// Ends the block with edges to the node `next` and some others.
    fn scatter(&mut self, nodes: &mut [Join], next: usize, fuel: Value) {
        let count = self.dice.pick(&[2, 2, 4]);
        let mut targets = vec![self.edge(&mut nodes[next], &[fuel])];
        while targets.len() < count {
            let other = self.dice.index(nodes.len());
            targets.push(self.edge(&mut nodes[other], &[fuel]));
        }
        if self.program.recipe.profile == Profile::ComputedGoto && !self.dice.one_in(4) {
            let address = self.label_among(&targets);
            self.terminate(Op::IndirectJump, &[address], &targets);
        } else if count == 2 {
            let condition = self.condition();
            self.terminate(Op::Branch, &[condition], &targets);
        } else {
            self.switch_among(&targets);
        }
    }

    /// Two jumps to one address. Its blocks only hand on a value, which may make them alike, and a third has no label.
    pub fn twin_gotos(&mut self) {
        let [mut exit, mut arms @ ..] = [(); 4].map(|()| self.join_of(&[Type::I32], 1));
        let (address, condition) = (self.label_among(&[arms[0].block, arms[1].block]), self.condition());
        let values = [self.value(Type::I32), self.any_constant(Type::I32)];
        let jumps = [(); 2].map(|()| self.function.add_block());
        self.terminate(Op::Branch, &[condition], &jumps);
        for (jump, count) in jumps.into_iter().zip(self.dice.pick(&[[3, 2], [2, 3], [3, 3]])) {
            self.block = jump;
            let brought = [(); 3].map(|()| self.dice.pick(&values));
            let targets: Vec<_> =
                arms[..count].iter_mut().zip(brought).map(|(arm, it)| self.edge(arm, &[it])).collect();
            self.terminate(Op::IndirectJump, &[address], &targets);
        }
        for arm in &arms {
            self.seal(arm);
            self.enter(arm);
            let target = self.edge(&mut exit, &arm.phis);
            self.terminate(Op::Jump, &[], &[target]);
        }
        self.seal(&exit);
        self.enter(&exit);
        self.offer(exit.phis[0]);
    }

    /// The address of one of these blocks.
    fn label_among(&mut self, targets: &[Block]) -> Value {
        let labels = &mut self.function.labels;
        let label = |&block| labels.keys().find(|&label| labels[label] == block).unwrap_or_else(|| labels.push(block));
        let labels: Vec<_> = targets.iter().map(label).collect();
        if let [first, second] = labels[..] {
            let [first, second] = [first, second].map(|label| self.make(Op::LabelAddress(label), Type::Ptr, &[]));
            let condition = self.condition();
            self.select(condition, first, second)
        } else {
            let places: Vec<_> = labels.iter().map(|&label| (Place::Label(self.symbol, label), 0)).collect();
            self.table_lookup(&places)
        }
    }
}
