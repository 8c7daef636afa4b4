// An OpenCL library that says something on standard error, where a panic would, and crashes.

#include <windows.h>

__declspec(dllexport) int clGetPlatformIDs(void) {
    static const char words[] = "The driver's last words\n";
    DWORD written;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), words, sizeof words - 1, &written, NULL);
    return *(volatile int *)NULL;
}
