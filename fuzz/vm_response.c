/* Fuzzes the decoder of the VM service responses that control `record --vm-service`. */
#include "tools/record/vm_service/response.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_SCOPED(stz_vm_response) response = {0};
    STZ_AUTO(stz_error) *error = stz_stream_from_memory(data, size, &stream);
    if (!error)
        error = stz_vm_response_read_stream(&response, stream);
    if (!error)
        error = stz_vm_response_check_type(&response, "VM");
    return 0;
}
