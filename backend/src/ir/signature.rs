//! Function types with the attributes that the ABI depends on.

use smallvec::SmallVec;

use super::{Align, Type, entity};

entity!(
    /// The signature of a call, in [`Function::signatures`](super::Function::signatures).
    SignatureId,
    "signature"
);

/// How a function is called. At a call, `params` lists every argument, the variadic ones too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The arguments.
    pub params: SmallVec<[Param; 4]>,
    /// The result, which may be `void`.
    pub result: Param,
    /// For a variadic function, how many parameters precede the `...`.
    pub fixed_params: Option<u32>,
    /// The calling convention.
    pub convention: Convention,
}

impl Signature {
    /// A C signature with no attributes.
    pub fn new(params: impl IntoIterator<Item = Type>, result: Type) -> Signature {
        Signature {
            params: params.into_iter().map(Param::new).collect(),
            result: Param::new(result),
            fixed_params: None,
            convention: Convention::C,
        }
    }

    /// The type of the first argument or result that is a vector.
    pub fn vector(&self) -> Option<Type> {
        self.params.iter().chain([&self.result]).map(|param| param.ty).find(|ty| ty.lanes().is_some())
    }
}

/// A calling convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Convention {
    /// The platform's C convention.
    #[default]
    C,
    /// `fastcc`: whatever the compiler likes, as long as caller and callee agree.
    Fast,
    /// C, with floats in integer registers on machines whose run-time library wants them there (`arm_aapcscc`).
    SoftFloat,
}

/// One argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How an integer fills the rest of its last word.
    pub extension: Extension,
    /// What it stands for.
    pub passing: Passing,
    /// `inreg`.
    pub in_register: bool,
}

impl Param {
    /// A value with no attributes.
    pub fn new(ty: Type) -> Param {
        Param { ty, extension: Extension::Any, passing: Passing::Value, in_register: false }
    }
}

/// What the bits above a narrow integer hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    /// Junk.
    #[default]
    Any,
    /// Zeros.
    Zero,
    /// Copies of the sign.
    Sign,
}

/// What an argument stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Passing {
    /// Itself.
    #[default]
    Value,
    /// `byval`: it points at memory of which the callee gets a copy.
    Copy(Extent),
    /// `sret`: it points at memory for the result.
    Result(Extent),
}

/// The size and alignment of a piece of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Bytes.
    pub size: u32,
    /// Its alignment.
    pub align: Align,
}

impl Extent {
    /// The extent of a C struct of these fields, and the offset of each; none if it is 4 GiB or more.
    ///
    /// ```
    /// # use affirm_backend::ir::{Arch, Extent, Type};
    /// let fields = [Type::I8, Type::I64, Type::I16].map(|ty| Arch::Mips.extent(ty).unwrap());
    /// let (whole, offsets) = Extent::of_struct(fields).unwrap();
    /// assert_eq!((whole.size, offsets), (24, vec![0, 8, 16]));
    /// ```
    pub fn of_struct(fields: impl IntoIterator<Item = Extent>) -> Option<(Extent, Vec<u32>)> {
        let (mut end, mut align, mut offsets) = (0u32, Align::BYTE, Vec::new());
        for field in fields {
            let offset = end.checked_next_multiple_of(field.align.bytes())?;
            (end, align) = (offset.checked_add(field.size)?, align.max(field.align));
            offsets.push(offset);
        }
        Some((Extent { size: end.checked_next_multiple_of(align.bytes())?, align }, offsets))
    }
}
