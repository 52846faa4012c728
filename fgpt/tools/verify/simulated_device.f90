! A plug-in for libgomp, GCC's offload run time: a device that runs kernels on the host's processor, in memory of
! its own. That memory starts as NaNs and huge integers, so a transfer that is missing shows in the results.
module simulated_device
  use iso_c_binding
  implicit none
  private

  character(kind=c_char, len=6), target :: label = 'nvptx' // c_null_char   ! libgomp loads only plug-ins it knows

  abstract interface
    subroutine kernel(arguments) bind(c)
      import
      type(c_ptr), value :: arguments
    end subroutine
  end interface

  interface
    type(c_ptr) function malloc(bytes) bind(c)
      import
      integer(c_size_t), value :: bytes
    end function
    subroutine free(address) bind(c)
      import
      type(c_ptr), value :: address
    end subroutine
    type(c_ptr) function memmove(to, from, bytes) bind(c)
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function
  end interface

contains

  ! Of the plug-in interface: 1 up to GCC 12, 2 in GCC 13, then 3.
  integer(c_int) function version() bind(c, name='GOMP_OFFLOAD_version')
    version = max(1, min(3, __GNUC__ - 11))
  end function

  type(c_ptr) function get_name() bind(c, name='GOMP_OFFLOAD_get_name')
    get_name = c_loc(label)
  end function

  ! Native code, OpenMP and OpenACC, but no shared memory.
  integer(c_int) function get_caps() bind(c, name='GOMP_OFFLOAD_get_caps')
    get_caps = 2 + 4 + 8
  end function

  integer(c_int) function get_type() bind(c, name='GOMP_OFFLOAD_get_type')
    get_type = 5
  end function

  integer(c_int) function get_num_devices() bind(c, name='GOMP_OFFLOAD_get_num_devices')
    get_num_devices = 1
  end function

  logical(c_bool) function init_device() bind(c, name='GOMP_OFFLOAD_init_device')
    init_device = .true.
  end function

  logical(c_bool) function fini_device() bind(c, name='GOMP_OFFLOAD_fini_device')
    fini_device = .true.
  end function

  type(c_ptr) function alloc(device, bytes) bind(c, name='GOMP_OFFLOAD_alloc')
    integer(c_int), value :: device
    integer(c_size_t), value :: bytes
    integer(c_int32_t), pointer :: words(:)
    alloc = malloc(bytes + 4)
    call c_f_pointer(alloc, words, [bytes/4 + 1])
    words = huge(words)
  end function

  logical(c_bool) function release(device, address) bind(c, name='GOMP_OFFLOAD_free')
    integer(c_int), value :: device
    type(c_ptr), value :: address
    call free(address)
    release = .true.
  end function

  logical(c_bool) function dev2dev(device, to, from, bytes) bind(c, name='GOMP_OFFLOAD_dev2dev')
    integer(c_int), value :: device
    type(c_ptr), value :: to, from
    integer(c_size_t), value :: bytes
    dev2dev = c_associated(memmove(to, from, bytes), to) .or. bytes == 0
  end function

  logical(c_bool) function host2dev(device, to, from, bytes) bind(c, name='GOMP_OFFLOAD_host2dev')
    integer(c_int), value :: device
    type(c_ptr), value :: to, from
    integer(c_size_t), value :: bytes
    host2dev = dev2dev(device, to, from, bytes)
  end function

  logical(c_bool) function dev2host(device, to, from, bytes) bind(c, name='GOMP_OFFLOAD_dev2host')
    integer(c_int), value :: device
    type(c_ptr), value :: to, from
    integer(c_size_t), value :: bytes
    dev2host = dev2dev(device, to, from, bytes)
  end function

  subroutine run(device, code, arguments) bind(c, name='GOMP_OFFLOAD_run')
    integer(c_int), value :: device
    type(c_funptr), value :: code
    type(c_ptr), value :: arguments
    procedure(kernel), pointer :: launch
    call c_f_procpointer(code, launch)
    call launch(arguments)
  end subroutine

  subroutine exec(code, count, on_host, on_device) bind(c, name='GOMP_OFFLOAD_openacc_exec')
    type(c_funptr), value :: code
    integer(c_size_t), value :: count
    type(c_ptr), value :: on_host, on_device
    call run(0, code, on_device)
  end subroutine

  ! libgomp wants the rest to exist. Generated code has no images to load and nothing asynchronous.
  subroutine load_image() bind(c, name='GOMP_OFFLOAD_load_image')
  end subroutine
  subroutine unload_image() bind(c, name='GOMP_OFFLOAD_unload_image')
  end subroutine
  subroutine create_thread_data() bind(c, name='GOMP_OFFLOAD_openacc_create_thread_data')
  end subroutine
  subroutine destroy_thread_data() bind(c, name='GOMP_OFFLOAD_openacc_destroy_thread_data')
  end subroutine
  subroutine get_property() bind(c, name='GOMP_OFFLOAD_openacc_get_property')
  end subroutine
  subroutine async_construct() bind(c, name='GOMP_OFFLOAD_openacc_async_construct')
  end subroutine
  subroutine async_destruct() bind(c, name='GOMP_OFFLOAD_openacc_async_destruct')
  end subroutine
  subroutine async_test() bind(c, name='GOMP_OFFLOAD_openacc_async_test')
  end subroutine
  subroutine async_synchronize() bind(c, name='GOMP_OFFLOAD_openacc_async_synchronize')
  end subroutine
  subroutine async_serialize() bind(c, name='GOMP_OFFLOAD_openacc_async_serialize')
  end subroutine
  subroutine async_queue_callback() bind(c, name='GOMP_OFFLOAD_openacc_async_queue_callback')
  end subroutine
  subroutine async_exec() bind(c, name='GOMP_OFFLOAD_openacc_async_exec')
  end subroutine
  subroutine async_dev2host() bind(c, name='GOMP_OFFLOAD_openacc_async_dev2host')
  end subroutine
  subroutine async_host2dev() bind(c, name='GOMP_OFFLOAD_openacc_async_host2dev')
  end subroutine

end module simulated_device
