# CMake writes the module, from the version in CMakeLists.txt.
__version__: str
