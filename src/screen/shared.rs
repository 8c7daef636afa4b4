//! Defines the types that the host and the kernels share. Each is written once, in Rust, which generates its OpenCL C.

use num_complex::Complex32;

/// A type that OpenCL C has too, with the same layout.
pub trait Shared {
    /// The OpenCL C that declares `name` to be of this type.
    fn declare(name: &str) -> String;
}

/// Gives Rust types their names in OpenCL C.
macro_rules! built_in {
    ($($type:ty = $spelling:literal),*) => {$(
        impl Shared for $type {
            fn declare(name: &str) -> String {
                format!("{} {name}", $spelling)
            }
        }
    )*};
}

built_in!(u16 = "ushort", i32 = "int", u32 = "uint", u64 = "ulong", f32 = "float", Complex32 = "float2");

impl<T: Shared, const LEN: usize> Shared for [T; LEN] {
    fn declare(name: &str) -> String {
        T::declare(&format!("{name}[{LEN}]"))
    }
}

/// Defines OpenCL's vector types. A kernel aligns them more strictly than Rust does, so they may be the elements of a
/// buffer, but not the fields of a shared struct.
macro_rules! vectors {
    ($($name:ident($lanes:ty) = $spelling:literal),*) => {$(
        #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name(pub $lanes);

        built_in!($name = $spelling);
    )*};
}

vectors!(
    Char2([i8; 2]) = "char2",
    Float2([f32; 2]) = "float2",
    Float4([f32; 4]) = "float4",
    Uint2([u32; 2]) = "uint2",
    Uint4([u32; 4]) = "uint4"
);

/// Defines a struct, and a `typedef()` that gives it to the kernels.
macro_rules! shared_struct {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* $vis:vis $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_meta])* $vis $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                bytemuck::Zeroable::zeroed()
            }
        }

        impl $name {
            pub fn typedef() -> String {
                let fields = [$(<$type as $crate::screen::shared::Shared>::declare(stringify!($field))),*];
                format!("typedef struct {{ {}; }} {};\n", fields.join("; "), stringify!($name))
            }
        }

        impl $crate::screen::shared::Shared for $name {
            fn declare(name: &str) -> String {
                format!("{} {name}", stringify!($name))
            }
        }
    };
}
pub(super) use shared_struct;
