cmake_minimum_required(VERSION 3.18)
project(planet Fortran)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(MPI REQUIRED)
execute_process(COMMAND nf-config --includedir OUTPUT_VARIABLE NETCDF_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND nf-config --flibs OUTPUT_VARIABLE NETCDF_LIBRARIES OUTPUT_STRIP_TRAILING_WHITESPACE)

# -DFROM=DIR builds the copies that `fgpt capture` or `fgpt embed` wrote, in place of the sources.
set(FROM src CACHE PATH "The folder with the Fortran")
file(GLOB SOURCES ${FROM}/*.f90)
add_executable(planet ${SOURCES})
target_include_directories(planet PRIVATE ${NETCDF_INCLUDE})
target_link_libraries(planet MPI::MPI_Fortran ${NETCDF_LIBRARIES} ${MORE_LIBRARIES})
