//! Types that the host and the kernels share. Each is defined in Rust, which writes its OpenCL C.

use num_complex::Complex32;

/// A type that OpenCL C has too, with the same layout.
pub trait Shared {
    /// The OpenCL C that declares `name` to be one.
    fn declare(name: &str) -> String;
}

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

/// OpenCL's vectors. They are aligned more strictly than here, so they are for buffers, not for structs.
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
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_meta])* $vis $field: $type,)*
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
