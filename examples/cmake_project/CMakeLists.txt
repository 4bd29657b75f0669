cmake_minimum_required(VERSION 3.20)
project(Envelope LANGUAGES C)

find_package(Sluice 0.1 REQUIRED)
sluice_add_model(envelope MODEL envelope.slc WEIGHTS gain=gain.csv)

add_executable(follow main.c)
target_link_libraries(follow PRIVATE envelope Sluice::threads)
