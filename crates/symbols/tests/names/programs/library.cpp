// Needs no headers or runtime, so that it also builds for Windows.
#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C"
#endif
#define APART __attribute__((noinline))

volatile int sink;

namespace maths {
inline int square(int value) {
    sink = value;
    return value * value;
}

struct Series {
    int length;
    inline int term(int index) const { return square(index) + length; }
    APART int sum(int from) const {
        volatile int total = 0;
        for (int index = from; index < length; index++) total = total + term(index);
        return total;
    }
};
}  // namespace maths

static int private_leaf(int value);
static int private_caller(int value);

EXPORT APART int public_leaf(int value) { return value * sink; }

EXPORT APART int public_caller(int value) { return private_leaf(value) + private_caller(value) + 1; }

APART static int private_caller(int value) { return maths::Series{value}.sum(sink) + public_leaf(value); }

APART static int private_leaf(int value) { return value ^ sink; }
