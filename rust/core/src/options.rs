//! Optional arguments with names and defaults.

/// Defines a struct of options. It starts from its `Default`, and has a method to set each field.
macro_rules! options {
    (
        $(#[$doc:meta])*
        pub struct $Name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_doc:meta])* $field:ident: $Type:ty = $default:expr,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $Name $(<$lifetime>)? {
            $($(#[$field_doc])* #[doc = concat!("\n\nThe default is `", stringify!($default), "`.")] pub $field: $Type,)+
        }

        impl $(<$lifetime>)? Default for $Name $(<$lifetime>)? {
            fn default() -> Self {
                Self { $($field: $default),+ }
            }
        }

        impl $(<$lifetime>)? $Name $(<$lifetime>)? {$(
            #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn $field(mut self, $field: $Type) -> Self {
                self.$field = $field;
                self
            }
        )+}
    };
}
pub(crate) use options;
