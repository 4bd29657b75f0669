add_library(self_check STATIC self_check.c)
target_link_libraries(self_check PUBLIC sluice_codegen)
add_executable(write_self_check write_self_check.c)
target_link_libraries(write_self_check PRIVATE self_check)

# back_end_test(NAME PLATFORM FORM EMULATOR COMPILER FLAGS...) is skipped where a tool is missing.
function(back_end_test name)
  add_test(NAME codegen/${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/back_ends.sh" $<TARGET_FILE:write_self_check> ${ARGN})
  set_tests_properties(codegen/${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS toolchain)
endfunction()

back_end_test(gcc portable included env gcc)
back_end_test(clang portable included env clang)
back_end_test(gcc-lto sse2 included env gcc -flto=1 -flto-partition=max -ffat-lto-objects)
back_end_test(gcc-generic generic spelled env gcc -std=c99 -pedantic)
back_end_test(clang-generic generic spelled env clang -std=c99 -pedantic)
back_end_test(gcc-neon neon spelled qemu-aarch64 aarch64-linux-gnu-gcc -static)
set(m4 "qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel"
  arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard)
set(m55 "qemu-system-arm -machine mps3-an547 -display none -semihosting -kernel"
  arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard)
back_end_test(gcc-cortex-m4 cortex-m4 spelled ${m4})
back_end_test(gcc-helium helium spelled ${m55})

if(SLUICE_HAS_LLVM)
  back_end_test(llvm-cortex-m4 cortex-m4 object ${m4})
  back_end_test(llvm-helium helium object ${m55})
  back_end_test(llvm portable object env ${CMAKE_C_COMPILER})
  back_end_test(llvm-generic generic object env ${CMAKE_C_COMPILER})
  back_end_test(llvm-neon neon object qemu-aarch64 aarch64-linux-gnu-gcc -static)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  back_end_test(gcc-msvc msvc included env gcc)
  back_end_test(clang-msvc msvc spelled env clang)
endif()
