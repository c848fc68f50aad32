//! Layouts that traces do not carry: those of the kernel, of merging, and of the .NET runtime.
//!
//! A layout is written as its name and then `Field:type` words; `:N` is padding. A later version of an
//! event usually only adds fields, and reading stops where the payload does.

use tracesift_plan::{Guid, known, system};

use super::layout::{Extent, Field, Layout, Type};
use crate::decode::{IMAGE_ID, MANIFEST_EVENT, SCHEMAS, SYSTEM_INFO};

fn layout(name: &str, fields: &str) -> Layout {
    Layout { name: name.to_owned(), fields: fields.split_whitespace().map(field).collect() }
}

fn field(word: &str) -> Field {
    let (name, kind) = word.split_once(':').unwrap_or((word, "u32"));
    let (kind, count) =
        kind.split_once('[').map_or((kind, None), |(kind, count)| (kind, count.strip_suffix(']')));
    let bytes = |bits: &str| bits.parse::<usize>().expect("a width") / 8;
    let length = kind.parse().ok().map(Extent::Fixed);
    let kind = match kind {
        _ if length.is_some() => Type::Bytes,
        "p" => Type::Pointer,
        "wz" => Type::Wide,
        "az" => Type::Narrow,
        "guid" => Type::Guid,
        "user" => Type::TokenUser,
        "date" => Type::FileTime,
        "ip4" => Type::Ipv4,
        "ip6" => Type::Ipv6,
        "port" => Type::Port,
        "f64" => Type::Float64,
        _ if kind.starts_with('u') => Type::Unsigned(bytes(&kind[1..])),
        _ if kind.starts_with('i') => Type::Signed(bytes(&kind[1..])),
        _ => Type::Hex(bytes(&kind[1..])),
    };
    Field { name: name.to_owned(), kind, count: count.map(|name| Extent::Field(name.to_owned())), length }
}

/// A field with no type is a u32.
pub(super) fn kernel(hook: u16, version: u8) -> Layout {
    let [group, opcode] = hook.to_be_bytes();
    let pick = |first: u8, names: &'static str| {
        names.split(' ').nth(usize::from(opcode - first)).unwrap_or_default()
    };
    let phase = || pick(1, "Start Stop DCStart DCStop");
    let recent = version >= 3;
    let (name, fields) = match (group, opcode) {
        (0x00, 0) => (
            "Header",
            "BufferSize Version:x32 Build NumberOfProcessors EndTime:date TimerResolution MaxFileSize LogFileMode:x32 BuffersWritten StartBuffers PointerSize EventsLost CPUSpeed",
        ),
        (0x00, 8) => ("RundownComplete", ""),
        (0x01, 10 | 11) => (
            pick(10, "Read Write"),
            "DiskNumber IrpFlags:x32 TransferSize :4 ByteOffset:u64 FileKey:p Irp:p ElapsedTicks:u64 IssuingThreadId",
        ),
        (0x01, 12 | 13 | 15) => (pick(12, "ReadInit WriteInit - FlushInit"), "Irp:p IssuingThreadId"),
        (0x01, 14) => ("FlushBuffers", "DiskNumber IrpFlags:x32 ElapsedTicks:u64 Irp:p IssuingThreadId"),
        (0x02, 10..=15) => (
            pick(
                10,
                "TransitionFault DemandZeroFault CopyOnWrite GuardPageFault HardPageFault AccessViolation",
            ),
            "VirtualAddress:p ProgramCounter:p",
        ),
        (0x02, 32) => {
            ("HardFault", "InitialTime:u64 ReadOffset:u64 VirtualAddress:p FileKey:p ThreadId ByteCount")
        }
        (0x02, 98 | 99) => {
            (pick(98, "VirtualAlloc VirtualFree"), "BaseAddress:p RegionSize:p ProcessId Flags:x32")
        }
        (0x03, 1..=4 | 39) if version >= 3 => (
            if opcode == 39 { "Defunct" } else { phase() },
            if version == 3 {
                "UniqueProcessKey:p ProcessId ParentId SessionId ExitStatus:i32 DirectoryTableBase:p UserSID:user ImageFileName:az CommandLine:wz"
            } else {
                "UniqueProcessKey:p ProcessId ParentId SessionId ExitStatus:i32 DirectoryTableBase:p Flags:x32 UserSID:user ImageFileName:az CommandLine:wz PackageFullName:wz ApplicationId:wz ExitTime:date"
            },
        ),
        (0x03, 10) if version >= 2 => return layout("Image/Load", IMAGE),
        (0x03, 11) => ("Terminate", "ProcessId"),
        (0x04, 0) => ("Name", "FileKey:p FileName:wz"),
        (0x04, 32 | 35 | 36) => (pick(32, "FileCreate - - FileDelete FileRundown"), "FileKey:p FileName:wz"),
        (0x04, 37..=40) => (
            pick(37, "MapFile UnmapFile MapFileDCStart MapFileDCStop"),
            "ViewBase:p FileKey:p MiscInfo:x64 ViewSize:p ByteOffset:u64 ProcessId",
        ),
        (0x04, 64..=77) => (
            pick(
                64,
                "Create Cleanup Close Read Write SetInfo Delete Rename DirEnum Flush QueryInfo FSControl OperationEnd DirNotify",
            ),
            file_operation(opcode, recent),
        ),
        (0x05, 1..=4) if recent => (
            phase(),
            "ProcessId ThreadId StackBase:p StackLimit:p UserStackBase:p UserStackLimit:p Affinity:p Win32StartAddr:p TebBase:p SubProcessTag BasePriority:u8 PagePriority:u8 IoPriority:u8 ThreadFlags:x8 ThreadName:wz",
        ),
        (0x05, 72) => ("SetName", "ProcessId ThreadId ThreadName:wz"),
        (0x06 | 0x08, 10..=16 | 18) => {
            (pick(10, NETWORK), "PID size daddr:ip4 saddr:ip4 dport:port sport:port")
        }
        (0x06 | 0x08, 26..=32 | 34) => {
            (pick(26, NETWORK), "PID size daddr:ip6 saddr:ip6 dport:port sport:port")
        }
        (0x09, 10..=27) => (
            pick(
                10,
                "Create Open Delete Query SetValue DeleteValue QueryValue EnumerateKey EnumerateValueKey QueryMultipleValue SetInformation Flush KCBCreate KCBDelete KCBRundownBegin KCBRundownEnd Virtualize Close",
            ),
            "InitialTime:u64 Status:x32 Index KeyHandle:p KeyName:wz",
        ),
        (0x0F, 51) => ("SysClEnter", "SysCallAddress:p"),
        (0x0F, 52) => ("SysClExit", "SysCallNtStatus:x32"),
        (0x0F, 50 | 67) => ("ISR", "InitialTime:u64 Routine:p ReturnValue:u8 Vector:u16"),
        (0x0F, 66 | 68 | 69) => (pick(66, "ThreadedDPC - DPC TimerDPC"), "InitialTime:u64 Routine:p"),
        (0x0F, 72..=74) => (
            pick(72, "SetInterval CollectionStart CollectionEnd"),
            "Source NewInterval OldInterval SourceName:wz",
        ),
        (0x11, 32 | 33) => {
            (pick(32, "CreateHandle CloseHandle"), "Object:p Handle:x32 ObjectType:u16 ObjectName:wz")
        }
        (0x14, 2..=4) if version >= 2 => (pick(2, "Unload DCStart DCStop"), IMAGE),
        (0x14, 33) => ("KernelBase", "ImageBase:p"),
        _ => ("", ""),
    };
    let group = system::group_name(group).map_or_else(|| format!("{group:#04x}"), str::to_owned);
    layout(&if name.is_empty() { format!("{group}/{opcode}") } else { format!("{group}/{name}") }, fields)
}

const IMAGE: &str =
    "ImageBase:p ImageSize:p ProcessId ImageChecksum:x32 TimeDateStamp:x32 :4 DefaultBase:p :16 FileName:wz";
const NETWORK: &str = "Send Recv Connect Disconnect Retransmit Accept Reconnect - Copy";

fn file_operation(opcode: u8, recent: bool) -> &'static str {
    match (opcode, recent) {
        (76, _) => "Irp:p ExtraInfo:p NtStatus:x32",
        (64, true) => {
            "Irp:p FileObject:p ThreadId CreateOptions:x32 FileAttributes:x32 ShareAccess:x32 OpenPath:wz"
        }
        (64, false) => {
            "Irp:p ThreadId:p FileObject:p CreateOptions:x32 FileAttributes:x32 ShareAccess:x32 OpenPath:wz"
        }
        (67 | 68, true) => "Offset:u64 Irp:p FileObject:p FileKey:p ThreadId IoSize IoFlags:x32",
        (67 | 68, false) => "Offset:u64 Irp:p ThreadId:p FileObject:p FileKey:p IoSize IoFlags:x32",
        (72 | 77, true) => "Irp:p FileObject:p FileKey:p ThreadId Length InfoClass FileIndex FileName:wz",
        (72 | 77, false) => "Irp:p ThreadId:p FileObject:p FileKey:p Length InfoClass FileIndex FileName:wz",
        (65 | 66 | 73, true) => "Irp:p FileObject:p FileKey:p ThreadId",
        (_, true) => "Irp:p FileObject:p FileKey:p ExtraInfo:p ThreadId InfoClass",
        (_, false) => "Irp:p ThreadId:p FileObject:p FileKey:p ExtraInfo:p InfoClass",
    }
}

pub(super) fn provider_event(provider: Guid, id: u16, version: u8) -> Option<Layout> {
    let (name, fields) = match (provider, id) {
        (IMAGE_ID, 0) => {
            ("ImageID", "ImageBase:p ImageSize:p ProcessId TimeDateStamp:x32 OriginalFileName:wz")
        }
        (IMAGE_ID, 36) => ("ImageID/DbgID_RSDS", "ImageBase:p ProcessId GuidSig:guid Age PdbFileName:az"),
        (IMAGE_ID, 37) => ("ImageID/DbgID_ILRSDS", "ImageBase:p ProcessId GuidSig:guid Age PdbFileName:az"),
        (IMAGE_ID, 64) => (
            "ImageID/FileVersion",
            "ImageSize TimeDateStamp:x32 OrigFileName:wz FileDescription:wz FileVersion:wz BinFileVersion:wz VerLanguage:wz \
             ProductName:wz CompanyName:wz ProductVersion:wz FileId:wz ProgramId:wz",
        ),
        (SCHEMAS, 32) => ("MetaData/EventInfo", "Provider:guid"),
        (SCHEMAS, 33) => ("MetaData/EventMapInfo", "Provider:guid"),
        (SYSTEM_INFO, 32) => ("SysConfig/BuildInfo", "InstallDate:date BuildLab:wz ProductName:wz"),
        (SYSTEM_INFO, 33) => ("SysConfig/SystemPaths", "SystemDirectory:wz SystemWindowsDirectory:wz"),
        (SYSTEM_INFO, 35) => ("SysConfig/VolumeMapping", "NtPath:wz DosPath:wz"),
        (_, MANIFEST_EVENT) => (
            "ManifestData",
            "Format:u8 MajorVersion:u8 MinorVersion:u8 :1 TotalChunks:u16 ChunkNumber:u16 Text:az",
        ),
        _ => return clr_event(provider, id, version),
    };
    Some(layout(name, fields))
}

const METHOD: &str = "MethodID:x64 ModuleID:x64 MethodStartAddress:x64 MethodSize MethodToken:x32 MethodFlags:x32 \
                      MethodNamespace:wz MethodName:wz MethodSignature:wz ClrInstanceID:u16 ReJITID:u64";
const IL_MAP: &str = "MethodID:x64 ReJITID:u64 MethodExtent:u8 CountOfMapEntries:u16 ILOffsets:i32[CountOfMapEntries] \
                      NativeOffsets:u32[CountOfMapEntries] ClrInstanceID:u16";
const MODULE: &str = "ModuleID:x64 AssemblyID:x64 ModuleFlags:x32 :4 ModuleILPath:wz ModuleNativePath:wz ClrInstanceID:u16 \
                      ManagedPdbSignature:guid ManagedPdbAge ManagedPdbBuildPath:wz NativePdbSignature:guid NativePdbAge \
                      NativePdbBuildPath:wz";
const DOMAIN_MODULE: &str = "ModuleID:x64 AssemblyID:x64 AppDomainID:x64 ModuleFlags:x32 :4 ModuleILPath:wz ModuleNativePath:wz ClrInstanceID:u16";
const ASSEMBLY: &str = "AssemblyID:x64 AppDomainID:x64 BindingID:x64 AssemblyFlags:x32 FullyQualifiedAssemblyName:wz ClrInstanceID:u16";
const APP_DOMAIN: &str =
    "AppDomainID:x64 AppDomainFlags:x32 AppDomainName:wz AppDomainIndex ClrInstanceID:u16";
const RUNTIME: &str = "ClrInstanceID:u16 Sku:u16 BclMajorVersion:u16 BclMinorVersion:u16 BclBuildNumber:u16 BclQfeNumber:u16 \
                       VMMajorVersion:u16 VMMinorVersion:u16 VMBuildNumber:u16 VMQfeNumber:u16 StartupFlags:x32 StartupMode:u8 \
                       CommandLine:wz ComObjectGuid:guid RuntimeDllPath:wz";
const INSTANCE: &str = "ClrInstanceID:u16";
const HANDLER: &str = "EntryEIP:x64 MethodID:x64 MethodName:wz ClrInstanceID:u16";
const WORKERS: &str = "ActiveWorkerThreadCount RetiredWorkerThreadCount ClrInstanceID:u16";

/// An event of the .NET runtime, which neither a live session nor EventPipe describes.
pub fn clr_event(provider: Guid, id: u16, version: u8) -> Option<Layout> {
    let (name, fields) = match provider {
        known::DOTNET_RUNTIME => runtime_event(id, version)?,
        known::DOTNET_RUNDOWN => match id {
            143 => ("Method/DCStartVerbose", METHOD),
            144 => ("Method/DCStopVerbose", METHOD),
            145 => ("Method/DCStartComplete", INSTANCE),
            146 => ("Method/DCStopComplete", INSTANCE),
            147 => ("Method/DCStartInit", INSTANCE),
            148 => ("Method/DCStopInit", INSTANCE),
            149 => ("Method/ILToNativeMapDCStart", IL_MAP),
            150 => ("Method/ILToNativeMapDCStop", IL_MAP),
            152 => ("Loader/DomainModuleDCStop", DOMAIN_MODULE),
            153 => ("Loader/ModuleDCStart", MODULE),
            154 => ("Loader/ModuleDCStop", MODULE),
            156 if version > 0 => ("Loader/AssemblyDCStop", ASSEMBLY),
            158 => ("Loader/AppDomainDCStop", APP_DOMAIN),
            187 => ("Runtime/Start", RUNTIME),
            _ => return None,
        },
        _ => return None,
    };
    Some(layout(name, fields))
}

fn runtime_event(id: u16, version: u8) -> Option<(&'static str, &'static str)> {
    let recent = version > 0;
    Some(match id {
        1 if recent => ("GC/Start", "Count Depth Reason Type ClrInstanceID:u16 ClientSequenceNumber:u64"),
        2 if recent => ("GC/Stop", "Count Depth ClrInstanceID:u16"),
        3 => ("GC/RestartEEStop", INSTANCE),
        4 => (
            "GC/HeapStats",
            "GenerationSize0:u64 TotalPromotedSize0:u64 GenerationSize1:u64 TotalPromotedSize1:u64 GenerationSize2:u64 \
             TotalPromotedSize2:u64 GenerationSize3:u64 TotalPromotedSize3:u64 FinalizationPromotedSize:u64 \
             FinalizationPromotedCount:u64 PinnedObjectCount SinkBlockCount GCHandleCount ClrInstanceID:u16 \
             GenerationSize4:u64 TotalPromotedSize4:u64",
        ),
        5 => ("GC/CreateSegment", "Address:x64 Size:x64 Type ClrInstanceID:u16"),
        6 => ("GC/FreeSegment", "Address:x64 ClrInstanceID:u16"),
        7 => ("GC/RestartEEStart", INSTANCE),
        8 => ("GC/SuspendEEStop", INSTANCE),
        9 if recent => ("GC/SuspendEEStart", "Reason Count ClrInstanceID:u16"),
        10 => (
            "GC/AllocationTick",
            "AllocationAmount AllocationKind ClrInstanceID:u16 AllocationAmount64:u64 TypeID:p TypeName:wz HeapIndex Address:p ObjectSize:u64",
        ),
        11 => ("GC/CreateConcurrentThread", INSTANCE),
        12 => ("GC/TerminateConcurrentThread", INSTANCE),
        13 => ("GC/FinalizersStop", "Count ClrInstanceID:u16"),
        14 => ("GC/FinalizersStart", INSTANCE),
        29 => ("GC/FinalizeObject", "TypeID:p ObjectID:p ClrInstanceID:u16"),
        30 => ("GC/SetGCHandle", "HandleID:p ObjectID:p Kind Generation AppDomainID:x64 ClrInstanceID:u16"),
        31 => ("GC/DestroyGCHandle", "HandleID:p ClrInstanceID:u16"),
        33 => ("GC/PinObjectAtGCTime", "HandleID:p ObjectID:p ObjectSize:u64 TypeName:wz ClrInstanceID:u16"),
        35 => ("GC/Triggered", "Reason ClrInstanceID:u16"),
        50 => ("ThreadPoolWorkerThread/Start", WORKERS),
        51 => ("ThreadPoolWorkerThread/Stop", WORKERS),
        57 => ("ThreadPoolWorkerThread/Wait", WORKERS),
        80 => (
            "Exception/Start",
            "ExceptionType:wz ExceptionMessage:wz ExceptionEIP:p ExceptionHRESULT:x32 ExceptionFlags:x16 ClrInstanceID:u16",
        ),
        81 => (
            "Contention/Start",
            "ContentionFlags:u8 ClrInstanceID:u16 LockID:p AssociatedObjectID:p LockOwnerThreadID:u64",
        ),
        82 => ("ClrStack/Walk", "ClrInstanceID:u16 :2 FrameCount Stack:p[FrameCount]"),
        85 => (
            "AppDomainResourceManagement/ThreadCreated",
            "ManagedThreadID:x64 AppDomainID:x64 Flags:x32 ManagedThreadIndex OSThreadID ClrInstanceID:u16",
        ),
        91 => ("Contention/Stop", "ContentionFlags:u8 ClrInstanceID:u16 DurationNs:f64"),
        143 => ("Method/LoadVerbose", METHOD),
        144 => ("Method/UnloadVerbose", METHOD),
        145 => (
            "Method/JittingStarted",
            "MethodID:x64 ModuleID:x64 MethodToken:x32 MethodILSize MethodNamespace:wz MethodName:wz MethodSignature:wz ClrInstanceID:u16",
        ),
        151 => ("Loader/DomainModuleLoad", DOMAIN_MODULE),
        152 => ("Loader/ModuleLoad", MODULE),
        153 => ("Loader/ModuleUnload", MODULE),
        154 if recent => ("Loader/AssemblyLoad", ASSEMBLY),
        155 if recent => ("Loader/AssemblyUnload", ASSEMBLY),
        156 => ("Loader/AppDomainLoad", APP_DOMAIN),
        157 => ("Loader/AppDomainUnload", APP_DOMAIN),
        187 => ("Runtime/Start", RUNTIME),
        190 => ("Method/ILToNativeMap", IL_MAP),
        200 => ("GC/IncreaseMemoryPressure", "BytesAllocated:u64 ClrInstanceID:u16"),
        201 => ("GC/DecreaseMemoryPressure", "BytesFreed:u64 ClrInstanceID:u16"),
        202 => ("GC/MarkWithType", "HeapNum ClrInstanceID:u16 Type Promoted:u64"),
        204 => ("GC/PerHeapHistory", INSTANCE),
        205 => (
            "GC/GlobalHeapHistory",
            "FinalYoungestDesired:u64 NumHeaps:i32 CondemnedGeneration Gen0ReductionCount Reason GlobalMechanisms:x32 ClrInstanceID:u16 PauseMode MemoryPressure",
        ),
        250 => ("ExceptionCatch/Start", HANDLER),
        251 => ("ExceptionCatch/Stop", ""),
        252 => ("ExceptionFinally/Start", HANDLER),
        253 => ("ExceptionFinally/Stop", ""),
        254 => ("ExceptionFilter/Start", HANDLER),
        255 => ("ExceptionFilter/Stop", ""),
        256 => ("Exception/Stop", ""),
        _ => return None,
    })
}
