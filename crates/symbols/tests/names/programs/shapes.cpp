// Inlined calls, templates, lambdas, cold paths and dropped code, for comparing symbolizers.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <vector>

namespace shapes {
struct Circle {
    double radius;
    __attribute__((noinline)) double area(double scale) const {
        if (scale < 0) throw std::invalid_argument("scale");
        return 3.14 * radius * radius * scale;
    }
};

namespace {
inline int hidden_step(int value) { return value * 31 + std::rand(); }
}  // namespace

__attribute__((noinline)) int scramble(std::vector<int> &values) {
    auto outlined = [&](int seed) __attribute__((noinline)) { return hidden_step(seed) + int(values.size()); };
    std::sort(values.begin(), values.end(), [](int a, int b) { return a % 7 < b % 7; });
    return outlined(values.front());
}

int never_called(std::map<int, int> &counts) { return counts[std::rand()]++; }
}  // namespace shapes

int main(int count, char **) {
    std::vector<int> values(count + 9, count);
    std::printf("%d %f\n", shapes::scramble(values), shapes::Circle{2}.area(count));
}
