cmake_minimum_required(VERSION 3.26)
project(fastkm LANGUAGES C)

option(FASTKM_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "fastkm needs GCC or Clang vector types; on Windows, build with clang-cl")
endif()

# The error margins assume that arithmetic rounds exactly as it is written.
set(flags -ffp-contract=off -fno-math-errno -fno-strict-aliasing
  -Wall -Wextra -Wshadow $<$<BOOL:${FASTKM_WERROR}>:-Werror>)
if(MSVC)
  list(TRANSFORM flags PREPEND "/clang:")
endif()
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE csrc)
target_compile_options(settings INTERFACE ${flags})

file(GLOB sources CONFIGURE_DEPENDS csrc/engine/*.c csrc/runtime/*.c csrc/solvers/*.c
  csrc/sparse/*.c csrc/start/*.c)
add_library(engine STATIC ${sources})
target_include_directories(engine PUBLIC csrc)
target_link_libraries(engine PRIVATE settings $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
if(NOT APPLE) # see csrc/runtime/parallel.c
  find_package(OpenMP REQUIRED COMPONENTS C)
  target_link_libraries(engine PRIVATE OpenMP::OpenMP_C)
endif()

# One object library per instruction set, and for all-pairs distances per float type too.
function(add_kernels isa)
  set(isas "${isas}FK_ISA(${isa})\n" PARENT_SCOPE)
  foreach(part table 32 64)
    set(name kernels_${isa}_${part})
    if(part STREQUAL table)
      add_library(${name} OBJECT csrc/kernels/table.c)
    else()
      add_library(${name} OBJECT csrc/kernels/pairs/pairs.c)
      target_compile_definitions(${name} PRIVATE FK_REAL_BITS=${part})
    endif()
    target_compile_definitions(${name} PRIVATE
      FK_ISA=${isa} FK_ISA_NAME="${isa}" FK_ISA_HEADER="simd/${isa}.h")
    target_compile_options(${name} PRIVATE ${ARGN})
    target_link_libraries(${name} PRIVATE settings)
    target_sources(engine PRIVATE $<TARGET_OBJECTS:${name}>)
  endforeach()
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TARGET_X86_64)
check_symbol_exists(__aarch64__ "" TARGET_AARCH64)
set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
if(TARGET_X86_64) # best first
  add_kernels(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  add_kernels(avxvnni ${avx2} -mavxvnni)
  add_kernels(avx2 ${avx2})
elseif(TARGET_AARCH64)
  add_kernels(neon -march=armv8.2-a+dotprod)
endif()
add_kernels(generic)
file(CONFIGURE OUTPUT isas.h CONTENT "${isas}")
target_include_directories(engine PRIVATE ${PROJECT_BINARY_DIR})

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  add_custom_command(
    OUTPUT _core.c
    COMMAND Python::Interpreter -m cython ${PROJECT_SOURCE_DIR}/src/fastkm/_engine/_core.pyx -o _core.c
    DEPENDS src/fastkm/_engine/_core.pyx src/fastkm/_engine/header.pxd
      src/fastkm/_engine/fits.pxi src/fastkm/_engine/solvers.pxi src/fastkm/_engine/sparse.pxi)
  if(SKBUILD_SABI_VERSION)
    set(abi USE_SABI ${SKBUILD_SABI_VERSION})
  endif()
  python_add_library(_core MODULE WITH_SOABI ${abi} _core.c)
  target_link_libraries(_core PRIVATE engine)
  install(TARGETS _core DESTINATION fastkm/_engine)
else()
  target_compile_options(settings INTERFACE -UNDEBUG) # the kernels' assertions
  enable_testing()
  foreach(checker engine kernels)
    file(GLOB parts CONFIGURE_DEPENDS tests/c/${checker}/*.c)
    add_executable(check_${checker} tests/c/problem.c ${parts})
    target_include_directories(check_${checker} PRIVATE tests/c)
    target_link_libraries(check_${checker} PRIVATE engine settings $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
    add_test(${checker} check_${checker})
  endforeach()
endif()
