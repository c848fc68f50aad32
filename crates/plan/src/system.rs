//! The kernel's event groups, keywords and stack names, as Windows and WPR have them.

use crate::Guid;

/// WPR's system keywords. A value's top three bits choose one of eight masks; the rest are its bits.
#[rustfmt::skip]
pub const KEYWORDS: &[(&str, u32)] = &[
    ("ProcessThread", 0x0000_0003), ("Loader", 0x0000_0004), ("SampledProfile", 0x0100_0000),
    ("PmcProfile", 0x2000_0400), ("CSwitch", 0x0000_0010), ("CompactCSwitch", 0x2000_0100),
    ("ReadyThread", 0x0000_0800), ("ThreadPriority", 0x2000_2000), ("LoadBalancer", 0x4008_0000),
    ("AntiStarvation", 0x4000_0001), ("DPC", 0x0000_0020), ("WDFDPC", 0x8100_0000),
    ("Interrupt", 0x0000_0040), ("WDFInterrupt", 0x8200_0000), ("ClockInterrupt", 0x4004_0000),
    ("HalClock", 0x4010_0000), ("InterProcessorInterrupt", 0x4040_0000), ("SystemCall", 0x0000_0080),
    ("DiskIOInit", 0x0000_0400), ("DiskIO", 0x0000_0300), ("SplitIO", 0x0020_0000),
    ("FileIOInit", 0x0400_0000), ("FileIO", 0x0200_0000), ("Filename", 0x0000_0200),
    ("FilterIOInit", 0x8008_0000), ("FilterIO", 0x8010_0000), ("FilterIOFastIO", 0x8020_0000),
    ("FilterIOFailure", 0x8040_0000), ("OpticalIO", 0x8000_0001), ("OpticalIOInit", 0x8000_0002),
    ("Drivers", 0x0080_0000), ("CC", 0x8002_0000), ("HardFaults", 0x0000_2000), ("AllFaults", 0x0000_1000),
    ("VirtualAllocation", 0x0000_4000), ("VAMap", 0x0000_8000), ("MemoryInfo", 0x2008_0000),
    ("MemoryInfoWS", 0x2080_0000), ("Memory", 0x2000_0001), ("FootPrint", 0x2000_0008),
    ("ReferenceSet", 0x2000_0020), ("Pool", 0x2000_0040), ("Session", 0x2040_0000),
    ("ContiguousMemoryGeneration", 0x2010_0000), ("ClusterOff", 0xE000_0001), ("NetworkTrace", 0x0001_0000),
    ("Handle", 0x8000_0040), ("Object", 0x8000_0080), ("Registry", 0x0002_0000),
    ("RegistryHive", 0x4100_0000), ("Alpc", 0x0010_0000), ("SynchronizationObjects", 0x2002_0000),
    ("SpinLock", 0x2001_0000), ("KernelQueue", 0x2100_0000), ("Timer", 0x4002_0000), ("Power", 0x8000_8000),
    ("IdleStates", 0x4000_8000), ("CpuConfig", 0x4001_0000), ("ProcessCounter", 0x0000_0008),
    ("ProcessFreeze", 0x4000_0002), ("WakeCounter", 0x8000_2000),
];

/// WPR's stack names with their hook ids: the event's group in the high byte, its type in the low one.
#[rustfmt::skip]
pub const STACKS: &[(&str, u16)] = &[
    ("DiskReadInit", 0x010C), ("DiskWriteInit", 0x010D), ("DiskFlushInit", 0x010F),
    ("PagefaultTransition", 0x020A), ("PagefaultDemandZero", 0x020B), ("PagefaultCopyOnWrite", 0x020C),
    ("PagefaultGuard", 0x020D), ("PagefaultHard", 0x020E), ("PagefaultAV", 0x020F), ("HardFault", 0x0220),
    ("PagefileMappedSectionCreate", 0x0249), ("PagefileMappedSectionDelete", 0x024F),
    ("VirtualAllocation", 0x0262), ("VirtualFree", 0x0263), ("HeapRangeCreate", 0x0265),
    ("HeapRangeReserve", 0x0266), ("HeapRangeRelease", 0x0267), ("HeapRangeDestroy", 0x0268),
    ("PagefileBackedImageMapping", 0x0269), ("ContiguousMemoryGeneration", 0x0271), ("PageAccess", 0x0276),
    ("PageRelease", 0x0277), ("PageRangeAccess", 0x0278), ("PageRangeRelease", 0x0279),
    ("PageAccessEx", 0x0282), ("ProcessCreate", 0x0301), ("ProcessDelete", 0x0302),
    ("ProcessFreeze", 0x0324), ("ProcessResume", 0x0325), ("ImageLoad", 0x030A), ("MapFile", 0x0425),
    ("UnMapFile", 0x0426), ("FileCreate", 0x0440), ("FileCleanup", 0x0441), ("FileClose", 0x0442),
    ("FileRead", 0x0443), ("FileWrite", 0x0444), ("FileSetInformation", 0x0445), ("FileDelete", 0x0446),
    ("FileRename", 0x0447), ("FileDirEnum", 0x0448), ("FileFlush", 0x0449),
    ("FileQueryInformation", 0x044A), ("FileFSCTL", 0x044B), ("FileOpEnd", 0x044C),
    ("FileDirNotify", 0x044D), ("MiniFilterPreOpInit", 0x0460), ("MiniFilterPostOpInit", 0x0461),
    ("ThreadCreate", 0x0501), ("ThreadDelete", 0x0502), ("ThreadDCStart", 0x0503), ("ThreadDCEnd", 0x0504),
    ("ThreadSetPriority", 0x0530), ("ThreadSetBasePriority", 0x0531), ("CSwitch", 0x0524),
    ("ExecutiveResource", 0x052B), ("ReadyThread", 0x0532), ("KernelQueueEnqueue", 0x053E),
    ("KernelQueueDequeue", 0x053F), ("RegistryCreateKey", 0x090A), ("RegistryOpenKey", 0x090B),
    ("RegistryDeleteKey", 0x090C), ("RegistryQueryKey", 0x090D), ("RegistrySetValue", 0x090E),
    ("RegistryDeleteValue", 0x090F), ("RegistryQueryValue", 0x0910), ("RegistryEnumerateKey", 0x0911),
    ("RegistryEnumerateValueKey", 0x0912), ("RegistryQueryMultipleValue", 0x0913),
    ("RegistrySetInformation", 0x0914), ("RegistryFlush", 0x0915), ("RegistryKcbCreate", 0x0916),
    ("RegistryKcbDelete", 0x0917), ("RegistryVirtualize", 0x091A), ("RegistryCloseKey", 0x091B),
    ("RegistrySetSecurity", 0x091C), ("RegistryQuerySecurity", 0x091D), ("RegHiveInit", 0x0924),
    ("RegHiveDestroy", 0x0925), ("RegHiveLink", 0x0926), ("RegHiveDirty", 0x0928),
    ("PoolAllocation", 0x0E20), ("PoolAllocationSession", 0x0E21), ("PoolFree", 0x0E22),
    ("PoolFreeSession", 0x0E23), ("Mark", 0x0F22), ("SampledProfile", 0x0F2E), ("PmcInterrupt", 0x0F2F),
    ("SystemCallEnter", 0x0F33), ("SystemCallExit", 0x0F34), ("SampledProfileSetInterval", 0x0F48),
    ("TimerPeriodic", 0x0F52), ("TimerOneShot", 0x0F53), ("HeapCreate", 0x1020), ("HeapAllocation", 0x1021),
    ("HeapReallocation", 0x1022), ("HeapDestroy", 0x1023), ("HeapFree", 0x1024), ("HandleCreate", 0x1120),
    ("HandleClose", 0x1121), ("HandleDuplicate", 0x1122), ("ObjectCreate", 0x1130),
    ("ObjectDelete", 0x1131), ("ObjectReference", 0x1132), ("PowerSetPowerAction", 0x1222),
    ("PowerSetPowerActionReturn", 0x1223), ("PowerSetDevicesState", 0x1224),
    ("PowerSetDevicesStateReturn", 0x1225), ("PowerDeviceNotify", 0x1226),
    ("PowerDeviceNotifyComplete", 0x1227), ("PowerSessionCallout", 0x1228),
    ("PowerSessionCalloutReturn", 0x1229), ("PowerPreSleep", 0x1230), ("PowerPostSleep", 0x1231),
    ("PowerPerfStateChange", 0x1233), ("PowerIdleStateChange", 0x1235), ("PowerThermalConstraint", 0x1236),
    ("ImageUnload", 0x1402), ("CcWorkitemEnqueue", 0x1600), ("CcWorkitemDequeue", 0x1601),
    ("CcWorkitemComplete", 0x1602), ("CcReadAhead", 0x1603), ("CcWriteBehind", 0x1604),
    ("CcLazyWriteScan", 0x1605), ("CcCanIWriteFail", 0x1606), ("CcFlushCache", 0x1609),
    ("CcFlushSection", 0x160A), ("AlpcSendMessage", 0x1A21), ("AlpcReceiveMessage", 0x1A22),
    ("AlpcWaitForReply", 0x1A23), ("AlpcWaitForNewMessage", 0x1A24), ("AlpcUnwait", 0x1A25),
    ("AlpcConnectRequest", 0x1A26), ("AlpcConnectSuccess", 0x1A27), ("AlpcConnectFail", 0x1A28),
    ("AlpcClosePort", 0x1A29), ("SplitIO", 0x1B20), ("ThreadPoolCallbackEnqueue", 0x1C20),
    ("ThreadPoolCallbackDequeue", 0x1C21), ("ThreadPoolCallbackStart", 0x1C22),
    ("ThreadPoolCallbackStop", 0x1C23), ("ThreadPoolCallbackCancel", 0x1C24), ("ThreadPoolCreate", 0x1C25),
    ("ThreadPoolClose", 0x1C26), ("ThreadPoolSetMinThreads", 0x1C27), ("ThreadPoolSetMaxThreads", 0x1C28),
];

/// Each group of kernel events: its number in a record, its name, and its class GUID.
pub const GROUPS: &[(u8, &str, Guid)] = &[
    (0x00, "EventTrace", Guid::from_u128(0x68fdd900_4a3e_11d1_84f4_0000f80464e3)),
    (0x01, "DiskIO", Guid::from_u128(0x3d6fa8d4_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x02, "Memory", Guid::from_u128(0x3d6fa8d3_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x03, "Process", Guid::from_u128(0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x04, "FileIO", Guid::from_u128(0x90cbdc39_4a3e_11d1_84f4_0000f80464e3)),
    (0x05, "Thread", Guid::from_u128(0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c)),
    (0x06, "TcpIp", Guid::from_u128(0x9a280ac0_c8e0_11d1_84e2_00c04fb998a2)),
    (0x07, "Job", Guid::from_u128(0x3282fc76_feed_498e_8aa7_e70f459d430e)),
    (0x08, "UdpIp", Guid::from_u128(0xbf3a50c5_a9c9_4988_a005_2df0b7c80f80)),
    (0x09, "Registry", Guid::from_u128(0xae53722e_c863_11d2_8659_00c04fa321a1)),
    (0x0A, "DbgPrint", Guid::from_u128(0x13976d09_a327_438c_950b_7f03192815c7)),
    (0x0B, "SystemConfig", Guid::from_u128(0x01853a65_418f_4f36_aefc_dc0f1d2fd235)),
    (0x0E, "Pool", Guid::from_u128(0x0268a8b6_74fd_4302_9dd0_6e8f1795c0cf)),
    (0x0F, "PerfInfo", Guid::from_u128(0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc)),
    (0x10, "Heap", Guid::from_u128(0x222962ab_6180_4b88_a825_346b75f2a24a)),
    (0x11, "Object", Guid::from_u128(0x89497f50_effe_4440_8cf2_ce6b1cdcaca7)),
    (0x12, "Power", Guid::from_u128(0xe43445e0_0903_48c3_b878_ff0fccebdd04)),
    (0x13, "ModBound", Guid::from_u128(0xa9152f00_3f58_4bee_92a1_70c7d079d5dd)),
    (0x14, "Image", Guid::from_u128(0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518)),
    (0x15, "Dpc", Guid::from_u128(0xb2d14872_7c5b_463d_8419_ee9bf7d23e04)),
    (0x16, "Cc", Guid::from_u128(0x7687a439_f752_45b8_b741_321aec0f8df9)),
    (0x17, "CritSec", Guid::from_u128(0x3ac66736_cc59_4cff_8115_8df50e39816b)),
    (0x18, "StackWalk", Guid::from_u128(0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3)),
    (0x19, "Ums", Guid::from_u128(0x9aec974b_5b8e_4118_9b92_3186d8002ce5)),
    (0x1A, "Alpc", Guid::from_u128(0x45d8cccd_539f_4b72_a8b7_5c683142609a)),
    (0x1B, "SplitIO", Guid::from_u128(0xd837ca92_12b9_44a5_ad6a_3a65b3578aa8)),
    (0x1C, "ThreadPool", Guid::from_u128(0xc861d0e2_a2c1_4d36_9f9c_970bab943a12)),
    (0x1D, "Hypervisor", Guid::from_u128(0x7f2a405c_69b5_4bf9_a1f5_30e8f1afab5e)),
    (0x1E, "HypervisorX", Guid::from_u128(0x2ce9a149_effe_42f0_a635_a1d39e26c8f2)),
];

fn by_name<T: Copy + TryFrom<u64>>(table: &[(&str, T)], name: &str) -> Option<T> {
    let known = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|row| row.1);
    known.or_else(|| crate::number(name)?.try_into().ok())
}

/// The group-mask value of a keyword, given by name or as a number.
pub fn keyword_mask(name: &str) -> Option<u32> {
    by_name(KEYWORDS, name)
}

/// The hook id of a stack, given by name or as a number.
pub fn stack_hook(name: &str) -> Option<u16> {
    by_name(STACKS, name)
}

pub fn group_guid(group: u8) -> Option<Guid> {
    GROUPS.iter().find(|row| row.0 == group).map(|row| row.2)
}

pub fn group_name(group: u8) -> Option<&'static str> {
    GROUPS.iter().find(|row| row.0 == group).map(|row| row.1)
}

pub fn group_of(class: Guid) -> Option<u8> {
    GROUPS.iter().find(|row| row.2 == class).map(|row| row.0)
}

/// A name as its table spells it. An unknown one stays as it is.
pub(crate) fn spelled<T>(table: &[(&str, T)], name: String) -> String {
    table.iter().find(|row| row.0.eq_ignore_ascii_case(&name)).map_or(name, |row| row.0.to_owned())
}
