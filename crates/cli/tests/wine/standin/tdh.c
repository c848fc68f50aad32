/* The registered providers, their keywords, and the description of one event. */
#include "standin.h"

#include <tdh.h>

static const struct {
    GUID guid;
    const wchar_t *name;
} PROVIDERS[] = {
    {{0x6ad52b32, 0xd609, 0x4be9, {0xae, 0x07, 0xce, 0x8d, 0xae, 0x93, 0x7e, 0x39}}, L"Microsoft-Windows-RPC"},
    {{0x8c416c79, 0xd49b, 0x4f01, {0xa4, 0x67, 0xe5, 0x6d, 0x3a, 0xa8, 0x23, 0x4c}}, L"Microsoft-Windows-Win32k"},
    {{0x11111111, 0x2222, 0x3333, {0x44, 0x44, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55}}, L"Contoso-Shop"},
};
#define SHOP (&PROVIDERS[2].guid)

/* More than a first guess, so that callers have to come back. */
#define ANSWER_SIZE 8192

static bool lacks_room(void *buffer, ULONG *size) {
    bool lacks = *size < ANSWER_SIZE;
    *size = ANSWER_SIZE;
    if (!lacks) memset(buffer, 0, ANSWER_SIZE);
    return lacks;
}

/* Stores a text in one of the slots in the answer's second half, and returns its offset. */
static ULONG text(void *answer, ULONG slot, const wchar_t *value) {
    ULONG offset = ANSWER_SIZE / 2 + slot * 256;
    wcscpy((wchar_t *)((char *)answer + offset), value);
    return offset;
}

ULONG WINAPI fake_TdhEnumerateProviders(PROVIDER_ENUMERATION_INFO *list, ULONG *size) {
    if (lacks_room(list, size)) return ERROR_INSUFFICIENT_BUFFER;
    TRACE_PROVIDER_INFO *entries = list->TraceProviderInfoArray;
    list->NumberOfProviders = ARRAYSIZE(PROVIDERS);
    for (ULONG index = 0; index < ARRAYSIZE(PROVIDERS); index++)
        entries[index] = (TRACE_PROVIDER_INFO){.ProviderGuid = PROVIDERS[index].guid,
                                               .ProviderNameOffset = text(list, index, PROVIDERS[index].name)};
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_TdhEnumerateProviderFieldInformation(GUID *provider, EVENT_FIELD_TYPE kind,
                                                       PROVIDER_FIELD_INFOARRAY *list, ULONG *size) {
    if (!IsEqualGUID(provider, SHOP) || kind != EventKeywordInformation) return ERROR_NOT_FOUND;
    if (lacks_room(list, size)) return ERROR_INSUFFICIENT_BUFFER;
    PROVIDER_FIELD_INFO *entries = list->FieldInfoArray;
    list->NumberOfElements = 2;
    entries[0] = (PROVIDER_FIELD_INFO){text(list, 0, L"Orders"), text(list, 1, L"Orders as they are placed"), 0x10};
    entries[1] = (PROVIDER_FIELD_INFO){text(list, 2, L"Stock"), 0, 0x100000000};
    return ERROR_SUCCESS;
}

ULONG WINAPI fake_TdhGetManifestEventInformation(GUID *provider, EVENT_DESCRIPTOR *event, TRACE_EVENT_INFO *info,
                                                 ULONG *size) {
    const USHORT UINT32_TYPE = 8;
    if (!IsEqualGUID(provider, SHOP) || event->Id != 7) return ERROR_NOT_FOUND;
    if (lacks_room(info, size)) return ERROR_INSUFFICIENT_BUFFER;
    *info = (TRACE_EVENT_INFO){.ProviderGuid = *provider, .EventDescriptor = *event, .PropertyCount = 1, .TopLevelPropertyCount = 1};
    info->ProviderNameOffset = text(info, 0, L"Contoso-Shop");
    info->TaskNameOffset = text(info, 1, L"Order");
    info->EventPropertyInfoArray[0] = (EVENT_PROPERTY_INFO){
        .NameOffset = text(info, 2, L"Items"), .nonStructType.InType = UINT32_TYPE, .count = 1, .length = 4};
    return ERROR_SUCCESS;
}
