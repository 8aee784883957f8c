#include "kernels/patterns.hpp"
#include "kernels/training/bf16x8.cuh"
#include "kernels/training/images.hpp"

namespace sanity::kernels {
namespace {

struct Pixel {
  // No batch has 2^32 elements, and dividing 64 bits is slow.
  __device__ Pixel(Images images, unsigned offset)
      : channel(offset % images.channels),
        x(offset / images.channels % images.side),
        y(offset / images.channels / images.side % images.side),
        image(offset / images.channels / images.side / images.side) {}

  // The same image and channel, at another place and perhaps in another size.
  __device__ std::size_t moved(Images images, int to_y, int to_x) const {
    return ((static_cast<std::size_t>(image) * images.side + to_y) * images.side + to_x) * images.channels + channel;
  }

  int channel;
  int x;
  int y;
  int image;
};

}  // namespace

cudaError_t paint(Images images, std::uint64_t first, const int* labels, Bf16* pixels, ShiftedStream stream) {
  const std::uint64_t skipped = first * (images.size() / images.count);
  return for_each_bf16x8(images.size(), stream, [=] __device__(std::size_t offset) {
    store(pixels + offset, each([&](int i) {
            const Pixel pixel(images, offset + i);
            const int patch =
                (pixel.y * 4 / images.side * 4 + pixel.x * 4 / images.side) * images.channels + pixel.channel;
            return patterns::uniform(0, skipped + offset + i) + patterns::uniform(1 + labels[pixel.image], patch);
          }));
  });
}

cudaError_t max_pool(const Bf16* x, Images images, std::uint8_t* choices, Bf16* y, ShiftedStream stream) {
  return for_each_bf16x8(images.halved().size(), stream, [=] __device__(std::size_t offset) {
    const Pixel pixel(images.halved(), offset);
    Bf16x8 best = each([](int) { return -INFINITY; });
    std::uint64_t chosen = 0;
    for (int place = 0; place < 9; ++place) {
      const int from_y = 2 * pixel.y - 1 + place / 3;
      const int from_x = 2 * pixel.x - 1 + place % 3;
      if (from_y < 0 || from_y >= images.side || from_x < 0 || from_x >= images.side) continue;
      const Bf16x8 v = load(x + pixel.moved(images, from_y, from_x));
      best = each([&](int i) {
        if (v[i] <= best[i]) return best[i];
        chosen = (chosen & ~(std::uint64_t{0xff} << 8 * i)) | static_cast<std::uint64_t>(place) << 8 * i;
        return v[i];
      });
    }
    store(y + offset, best);
    *reinterpret_cast<std::uint64_t*>(choices + offset) = chosen;
  });
}

cudaError_t max_pool_back(Images images, const std::uint8_t* choices, const Bf16* dy, const Bf16* more, Bf16* dx,
                          ShiftedStream stream) {
  return for_each_bf16x8(images.size(), stream, [=] __device__(std::size_t offset) {
    const Pixel pixel(images, offset);
    const Images pooled = images.halved();
    Bf16x8 sum{};
    for (int y = pixel.y / 2; y <= (pixel.y + 1) / 2 && y < pooled.side; ++y) {
      for (int x = pixel.x / 2; x <= (pixel.x + 1) / 2 && x < pooled.side; ++x) {
        const std::size_t window = pixel.moved(pooled, y, x);
        const std::uint64_t chosen = *reinterpret_cast<const std::uint64_t*>(choices + window);
        const unsigned place = (pixel.y - 2 * y + 1) * 3 + pixel.x - 2 * x + 1;
        const Bf16x8 d = load(dy + window) + load(more + window);
        sum = sum + each([&](int i) { return (chosen >> 8 * i & 0xff) == place ? d[i] : 0.0F; });
      }
    }
    store(dx + offset, sum);
  });
}

cudaError_t mean_pool(const Bf16* x, Images images, Bf16* y, ShiftedStream stream) {
  const Images means{images.count, 1, images.channels};
  return for_each_bf16x8(means.size(), stream, [=] __device__(std::size_t offset) {
    const Pixel pixel(means, offset);
    const int area = images.side * images.side;
    Bf16x8 sum{};
    for (int place = 0; place < area; ++place) sum = sum + load(x + pixel.moved(images, 0, place));
    store(y + offset, each([&](int i) { return sum[i] / area; }));
  });
}

cudaError_t mean_pool_back(Images images, const Bf16* dy, Bf16* dx, ShiftedStream stream) {
  return for_each_bf16x8(images.size(), stream, [=] __device__(std::size_t offset) {
    const Bf16x8 d = load(dy + Pixel(images, offset).moved({images.count, 1, images.channels}, 0, 0));
    store(dx + offset, each([&](int i) { return d[i] / (images.side * images.side); }));
  });
}

}  // namespace sanity::kernels
