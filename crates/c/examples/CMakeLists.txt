# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(vae C)
find_package(tract-random 0.1 REQUIRED)

add_executable(vae vae.c)
target_link_libraries(vae tract-random::shared)

add_executable(vae-static vae.c)
target_link_libraries(vae-static tract-random::static)
