//! Small views of Azure's JSON, which the node manager can afford where the ARM models are too big.

/// Declares views in which every field may be missing or `null`.
macro_rules! lenient {
    ($(struct $name:ident { $($(#[$option:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name {
            $($(#[$option])* #[serde(deserialize_with = "crate::arm::null_as_default")] $field: $type),*
        }
    )*};
}

pub(crate) use lenient;
