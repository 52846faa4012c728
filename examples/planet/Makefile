SOURCES = $(addprefix src/,settings.f90 calendar.f90 parallel.f90 files.f90 climate.f90 main.f90)

# A run of the Fortran, whose output is kept apart.
fortran: planet surface.nc planet.nml
	./planet
	mkdir -p $@ && mv planet.log history.nc $@

planet: $(SOURCES)
	mpifort -O2 $(shell nf-config --fflags) $^ $(shell nf-config --flibs) -o $@

surface.nc: surface.py
	python surface.py
