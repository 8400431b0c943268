#include <iostream>
#include <sstream>

int main()
{
    std::stringstream text;
    text << 1.5;
    std::cout << text.str() << std::endl;
}
