//! Providers whose GUIDs are known without Windows' registry.

use crate::Guid;

pub const DOTNET_RUNTIME: Guid = Guid::from_u128(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4);
pub const DOTNET_RUNDOWN: Guid = Guid::from_u128(0xa669021c_c450_4609_a035_5af59af4df18);
/// WPR's name for the two above together.
pub const DOTNET_PSEUDO: Guid = Guid::from_u128(0xe3652e49_ec27_4952_b1f6_f4cff62b33dc);

#[rustfmt::skip]
pub const PROVIDERS: &[(&str, Guid)] = &[
    ("DotNetProvider", DOTNET_PSEUDO),
    ("Microsoft-Windows-DotNETRuntime", DOTNET_RUNTIME),
    ("Microsoft-Windows-DotNETRuntimeRundown", DOTNET_RUNDOWN),
    ("Microsoft-Windows-DotNETRuntimePrivate", Guid::from_u128(0x763fd754_7086_4dfe_95eb_c01a46faf4ca)),
    ("Microsoft-Windows-DNS-Client", Guid::from_u128(0x1c95126e_7eea_49a9_a3fe_a378b03ddb4d)),
    ("Microsoft-Windows-Dwm-Core", Guid::from_u128(0x9e9bba3c_2e38_40cb_99f4_9e8281425164)),
    ("Microsoft-Windows-DXGI", Guid::from_u128(0xca11c036_0102_4a2d_a6ad_f03cfed5d3c9)),
    ("Microsoft-Windows-DxgKrnl", Guid::from_u128(0x802ec45a_1e99_4b83_9920_87c98277ba9d)),
    ("Microsoft-Windows-HttpService", Guid::from_u128(0xdd5ef90a_6398_47a4_ad34_4dcecdef795f)),
    ("Microsoft-Windows-Kernel-Disk", Guid::from_u128(0xc7bde69a_e1e0_4177_b6ef_283ad1525271)),
    ("Microsoft-Windows-Kernel-File", Guid::from_u128(0xedd08927_9cc4_4e65_b970_c2560fb5c289)),
    ("Microsoft-Windows-Kernel-Memory", Guid::from_u128(0xd1d93ef7_e1f2_4f45_9943_03d245fe6c00)),
    ("Microsoft-Windows-Kernel-Network", Guid::from_u128(0x7dd42a49_5329_4832_8dfd_43d979153a88)),
    ("Microsoft-Windows-Kernel-Power", Guid::from_u128(0x331c3b3a_2005_44c2_ac5e_77220c37d6b4)),
    ("Microsoft-Windows-Kernel-Process", Guid::from_u128(0x22fb2cd6_0e7b_422b_a0c7_2fad1fd0e716)),
    ("Microsoft-Windows-Kernel-Registry", Guid::from_u128(0x70eb4f03_c1de_4f73_a051_33d13d5413bd)),
    ("Microsoft-Windows-PowerShell", Guid::from_u128(0xa0c1853b_5c40_4b15_8766_3cf1c58f985a)),
    ("Microsoft-Windows-RPC", Guid::from_u128(0x6ad52b32_d609_4be9_ae07_ce8dae937e39)),
    ("Microsoft-Windows-TCPIP", Guid::from_u128(0x2f07e2ee_15db_40f1_90ef_9d7ba282188a)),
    ("Microsoft-Windows-Win32k", Guid::from_u128(0x8c416c79_d49b_4f01_a467_e56d3aa8234c)),
    ("Microsoft-Windows-WinHttp", Guid::from_u128(0x7d44233d_3055_4b9c_ba64_0d47ca40a232)),
    ("Microsoft-Windows-WinINet", Guid::from_u128(0x43d1a55c_76d6_4f7e_995c_64c711e5cafe)),
    ("Microsoft-Windows-Winsock-AFD", Guid::from_u128(0xe53c6823_7bb8_44bb_90dc_3f86090d48a6)),
    ("Microsoft-Windows-Winsock-NameResolution", Guid::from_u128(0x55404e71_4db9_4deb_a5f5_8f86e46dde56)),
    ("System.Diagnostics.Eventing.FrameworkEventSource", Guid::from_u128(0x8e9f5090_2d75_4d03_8a81_e5afbf85daf1)),
    ("System.Threading.Tasks.TplEventSource", Guid::from_u128(0x2e5dba47_a3d2_4d16_8ee0_6671ffdcd7b5)),
];

pub fn guid_of(name: &str) -> Option<Guid> {
    PROVIDERS.iter().find(|row| row.0.eq_ignore_ascii_case(name)).map(|row| row.1)
}

pub fn name_of(guid: Guid) -> Option<&'static str> {
    PROVIDERS.iter().find(|row| row.1 == guid).map(|row| row.0)
}

/// The keywords of [`DOTNET_RUNTIME`] that are of use in a profile, for systems that have no manifest of it.
pub const DOTNET_KEYWORDS: &[(&str, u64, &str)] = &[
    ("GC", 0x1, "Collections, and at level 5 an allocation in every 100 KB"),
    ("GCHandle", 0x2, "Making and freeing GC handles"),
    ("AssemblyLoader", 0x4, "The search for each assembly"),
    ("Loader", 0x8, "Loading modules and assemblies"),
    ("Jit", 0x10, "Compiling methods"),
    ("JitTracing", 0x1000, "Decisions on inlining and tail calls"),
    ("Interop", 0x2000, "Generating stubs for native calls"),
    ("Contention", 0x4000, "Waiting for locks"),
    ("Exception", 0x8000, "Throwing and catching"),
    ("Threading", 0x1_0000, "The thread pool"),
    ("JittedMethodILToNativeMap", 0x2_0000, "Which IL each native address came from"),
    ("Type", 0x8_0000, "The names of the types in other events"),
    ("Stack", 0x4000_0000, "Managed stacks of the other events"),
    ("Compilation", 0x10_0000_0000, "Changes of tier"),
];
