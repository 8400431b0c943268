// Templates, virtual functions, static objects and exceptions.
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
};

template <int Side> struct Square : Shape {
    int area() const override
    {
        if (Side > 2) throw std::range_error("too large");
        return Side * Side;
    }
};

static std::map<std::string, int> areas{{"point", 0}};

int main()
{
    std::vector<std::unique_ptr<Shape>> shapes;
    shapes.push_back(std::make_unique<Square<2>>());
    shapes.push_back(std::make_unique<Square<3>>());
    try {
        for (auto &shape : shapes) areas["square"] += shape->area();
    } catch (const std::exception &error) {
        std::printf("%s after %d\n", error.what(), areas["square"]);
    }
}
