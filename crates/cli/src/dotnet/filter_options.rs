//! The options that choose calls by their names and values.

use tracesift_dotnet::analysis::{Filter, NameFilter, Patterns, ValueFilter};
use tracesift_dotnet::tag;

#[derive(clap::Args)]
#[command(next_help_heading = "Names (with * and ?, in any case; repeat an option for \"or\")")]
pub struct FilterOptions {
    /// Only calls whose method or type has this name
    #[arg(short, long, value_name = "PATTERN", value_delimiter = ',')]
    include: Vec<String>,
    /// No calls whose method or type has this name
    #[arg(short = 'x', long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Only calls made, directly or not, by such a method or type
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    called_from: Vec<String>,
    /// Only methods of this module
    #[arg(long, visible_alias = "module", value_name = "PATTERN", value_delimiter = ',')]
    method_module_name: Vec<String>,
    /// Only methods of this type
    #[arg(long, visible_alias = "type", value_name = "PATTERN", value_delimiter = ',')]
    method_type_name: Vec<String>,
    /// Only methods with this name, or this Type.Method
    #[arg(long, visible_alias = "method", value_name = "PATTERN", value_delimiter = ',')]
    method_name: Vec<String>,
    /// Only calls made directly from this module
    #[arg(long, visible_alias = "parent-module", value_name = "PATTERN", value_delimiter = ',')]
    parent_method_module_name: Vec<String>,
    /// Only calls made directly from this type
    #[arg(long, visible_alias = "parent-type", value_name = "PATTERN", value_delimiter = ',')]
    parent_method_type_name: Vec<String>,
    /// Only calls made directly from a method with this name
    #[arg(long, visible_alias = "parent-method", value_name = "PATTERN", value_delimiter = ',')]
    parent_method_name: Vec<String>,
    /// Only transitions to and from native code
    #[arg(long)]
    unmanaged: bool,
    #[command(flatten)]
    values: ValueOptions,
}

/// Declares an option for each primitive, with how to get its bits.
macro_rules! value_options {
    ($($help:literal $field:ident: $type:ty = $parser:expr, $tag:ident, $bits:expr;)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Values (any one, anywhere in the arguments or the result; needs a --detailed trace)")]
        struct ValueOptions {
            /// A string, with * and ?, in any case
            #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
            string_value: Vec<String>,
            /// An object or struct of this type
            #[arg(long, visible_alias = "struct-type-name", value_name = "PATTERN")]
            class_type_name: Vec<String>,
            /// A method that returns nothing
            #[arg(long)]
            void_value: bool,
            $(
                #[arg(long, help = $help, value_name = "VALUE", value_parser = $parser, allow_hyphen_values = true)]
                $field: Vec<$type>,
            )*
        }

        impl ValueOptions {
            fn primitives(&self) -> Vec<(u8, u64)> {
                let mut all = Vec::new();
                $(all.extend(self.$field.iter().map(|&value| (tag::$tag, u64::from($bits(value)))));)*
                all
            }
        }
    };
}

value_options! {
    "A bool" bool_value: bool = clap::builder::BoolishValueParser::new(), BOOL, u8::from;
    "A char" char_value: char = clap::value_parser!(char), CHAR, u32::from;
    "An sbyte" sbyte_value: i8 = integer::<i8>, I8, i8::cast_unsigned;
    "A byte" byte_value: u8 = integer::<u8>, U8, u32::from;
    "A short" int16_value: i16 = integer::<i16>, I16, i16::cast_unsigned;
    "A ushort" uint16_value: u16 = integer::<u16>, U16, u32::from;
    "An int, or an enum over one" int32_value: i32 = integer::<i32>, I32, i32::cast_unsigned;
    "A uint" uint32_value: u32 = integer::<u32>, U32, u32::from;
    "A long" int64_value: i64 = integer::<i64>, I64, i64::cast_unsigned;
    "A ulong" uint64_value: u64 = integer::<u64>, U64, u64::from;
    "A float" float_value: f32 = clap::value_parser!(f32), F32, f32::to_bits;
    "A double" double_value: f64 = clap::value_parser!(f64), F64, f64::to_bits;
    "An IntPtr" intptr_value: i64 = integer::<i64>, ISIZE, i64::cast_unsigned;
    "A UIntPtr" uintptr_value: u64 = integer::<u64>, USIZE, u64::from;
}

fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, &'static str> {
    let text = text.trim().to_lowercase();
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    number
        .map_err(|_| "give a whole number, such as -5 or 0x1f")?
        .try_into()
        .map_err(|_| "the type cannot hold it")
}

impl FilterOptions {
    /// The only methods that need to be traced for the filter to work, if it names them.
    pub fn needed_methods(&self) -> Vec<String> {
        let of_callers = [
            &self.called_from,
            &self.parent_method_module_name,
            &self.parent_method_type_name,
            &self.parent_method_name,
        ];
        if of_callers.iter().all(|patterns| patterns.is_empty()) {
            self.method_name.clone()
        } else {
            Vec::new()
        }
    }

    pub fn filter(&self) -> Filter {
        let names = |module, type_name, method| NameFilter {
            module: Patterns::new(module),
            type_name: Patterns::new(type_name),
            method: Patterns::new(method),
        };
        Filter {
            include: Patterns::new(&self.include),
            exclude: Patterns::new(&self.exclude),
            called_from: Patterns::new(&self.called_from),
            own: names(&self.method_module_name, &self.method_type_name, &self.method_name),
            parent: names(
                &self.parent_method_module_name,
                &self.parent_method_type_name,
                &self.parent_method_name,
            ),
            only_transitions: self.unmanaged,
            values: ValueFilter {
                primitives: self.values.primitives(),
                void: self.values.void_value,
                strings: Patterns::new(&self.values.string_value),
                type_names: Patterns::new(&self.values.class_type_name),
            },
        }
    }
}
