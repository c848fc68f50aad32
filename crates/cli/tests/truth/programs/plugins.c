// Loads each library, calls its enter and unloads it. Fails unless all were at the same address.
#include "work.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
  void (*last)(void) = NULL;
  for (int i = 1; i < argc; i++) {
    void *library = dlopen(argv[i], RTLD_NOW);
    void (*enter)(void) = (void (*)(void))dlsym(library, "enter");
    if (last && last != enter) return 1;
    (last = enter)();
    dlclose(library);
  }
}
