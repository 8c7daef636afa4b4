//! A kernel's arguments, by name and with their types.

use bytemuck::Pod;

use super::api::{Global, Kernel};
use crate::screen::Fault;
use crate::screen::shared::Shared;

/// What can be passed to a kernel.
pub trait Parameter {
    fn pass(&self, kernel: &mut Kernel, index: usize) -> Result<(), Fault>;

    /// As the kernel declares it, without `const` and `restrict`.
    #[cfg(test)]
    fn declaration(name: &str) -> String;
}

impl<T: Shared + Pod> Parameter for T {
    fn pass(&self, kernel: &mut Kernel, index: usize) -> Result<(), Fault> {
        kernel.set_value(index, self)
    }

    #[cfg(test)]
    fn declaration(name: &str) -> String {
        T::declare(name)
    }
}

impl<T: Shared> Parameter for Global<'_, T> {
    fn pass(&self, kernel: &mut Kernel, index: usize) -> Result<(), Fault> {
        kernel.set_buffer(index, *self)
    }

    #[cfg(test)]
    fn declaration(name: &str) -> String {
        format!("global {}", T::declare(&format!("*{name}")))
    }
}

/// All of one kernel's own arguments.
pub trait Arguments {
    const KERNEL: &str;

    /// They follow `first` others, which every kernel of its sort takes.
    fn pass(&self, kernel: &mut Kernel, first: usize) -> Result<(), Fault>;

    #[cfg(test)]
    fn declarations() -> Vec<String>;
}

/// Defines a struct of arguments for each kernel, in the kernel's order.
macro_rules! kernel_arguments {
    ($($name:ident = $kernel:expr => { $($field:ident: $type:ty),* $(,)? })*) => {$(
        pub struct $name<'a> {
            $(pub $field: $type,)*
        }

        impl<'a> Arguments for $name<'a> {
            const KERNEL: &'static str = $kernel;

            fn pass(&self, kernel: &mut Kernel, first: usize) -> Result<(), Fault> {
                let mut indices = first..;
                $(self.$field.pass(kernel, indices.next().unwrap_or_default())?;)*
                Ok(())
            }

            #[cfg(test)]
            fn declarations() -> Vec<String> {
                vec![$(<$type>::declaration(stringify!($field))),*]
            }
        }
    )*};
}
pub(in crate::screen::opencl) use kernel_arguments;
