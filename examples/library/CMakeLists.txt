cmake_minimum_required(VERSION 3.20)
project(Follow C)

find_package(Sluice REQUIRED)
add_executable(follow main.c)
target_link_libraries(follow PRIVATE Sluice::library)
